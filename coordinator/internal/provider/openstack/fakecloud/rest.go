package fakecloud

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// hooks are what one collection adds to plain storage. Each may be nil.
type hooks struct {
	// create checks and completes a new resource. It already has its id.
	create func(o Object)
	// update checks a patch, and may change it.
	update func(o, patch Object)
	// remove checks a deletion, and returns false to leave the resource in place for now.
	remove func(o Object) bool
	// view adds the fields that come from other resources.
	view func(o Object) Object
}

func plural(kind string) string { return strings.ReplaceAll(strings.TrimPrefix(kind, "os-"), "-", "_") }

func singular(kind string) string { return strings.TrimSuffix(plural(kind), "s") }

// rest lists, shows, creates, updates and deletes.
func (db *project) rest(q request, h hooks) answer {
	view := func(o Object) Object {
		if h.view == nil {
			return o
		}
		return o.with(h.view(o))
	}
	wrap := func(status int, o Object) answer {
		return answer{status: status, body: Object{singular(q.kind): view(o)}}
	}
	switch {
	case q.method == http.MethodGet && (q.id == "" || q.id == "detail"):
		return db.list(q, view)
	case q.method == http.MethodPost:
		o := q.body.child(singular(q.kind))
		require(o != nil, http.StatusBadRequest, "the body has no %s", singular(q.kind))
		require(len(o.text("name")) <= 255 && len(o.text("description")) <= 255, http.StatusBadRequest, "a name or description is too long")
		o["id"] = db.newID()
		if h.create != nil {
			h.create(o)
		}
		status := map[string]int{servers: http.StatusAccepted, volumes: http.StatusAccepted, serverGroups: http.StatusOK, keyPairs: http.StatusOK}[q.kind]
		if status == 0 {
			status = http.StatusCreated
		}
		return wrap(status, db.add(q.kind, o))
	}
	o := db.need(q.kind, q.id, http.StatusNotFound)
	switch q.method {
	case http.MethodPut:
		patch := q.body.child(singular(q.kind))
		if h.update != nil {
			h.update(o, patch)
		}
		maps.Copy(o, patch)
	case http.MethodDelete:
		if h.remove == nil || h.remove(o) {
			db.drop(q.kind, "id", q.id)
		}
		return answer{status: http.StatusNoContent}
	}
	return wrap(http.StatusOK, o)
}

func (db *project) list(q request, view func(Object) Object) answer {
	selected := selector(q)
	found := db.filter(q.kind, func(o Object) bool {
		if !selected(o) || (q.kind == images && !listedImage(o, q)) {
			return false
		}
		// Ids rise, so a marker works even when its resource has gone.
		return !db.hidden[o.id()] && o.id() > q.query.Get("marker")
	})
	if q.query.Get("sort") == "created_at:desc" {
		slices.Reverse(found)
	}
	if limit, err := strconv.Atoi(q.query.Get("limit")); err == nil {
		found = found[:min(limit, len(found))]
	}
	many := plural(q.kind)
	body := Object{}
	if size := db.config.PageSize; size > 0 && len(found) > size && !slices.Contains([]string{keyPairs, serverGroups}, q.kind) {
		found = found[:size]
		q.query.Set("marker", found[size-1].id())
		// Like a service behind a proxy, the link has a path that the client cannot use.
		next := db.url + "/inner/" + q.kind + "?" + q.query.Encode()
		if q.kind == images {
			body["next"] = "/v2/images?" + q.query.Encode()
		} else {
			body[many+"_links"] = []Object{{"rel": "next", "href": next}}
		}
	}
	items := []Object{}
	for _, o := range found {
		switch {
		case q.kind == keyPairs:
			items = append(items, Object{"keypair": o})
		case q.id == "" && (q.kind == servers || q.kind == volumes):
			items = append(items, Object{"id": o.id(), "name": o["name"]})
		default:
			items = append(items, withFields(view(o), q.query["fields"]))
		}
	}
	body[many] = items
	return answer{status: http.StatusOK, body: body}
}

// selector returns what applies a list's query to a resource. Nova takes a name for a regular expression, in which "|" is a plain character.
func selector(q request) func(Object) bool {
	exact, name := maps.Clone(q.query), regexp.MustCompile("")
	for _, key := range []string{"marker", "limit", "fields", "sort"} {
		exact.Del(key)
	}
	if q.kind == servers {
		name = regexp.MustCompile(strings.ReplaceAll(exact.Get("name"), "|", `\|`))
		exact.Del("name")
	}
	return func(o Object) bool {
		for key := range exact {
			if o.text(key) != exact.Get(key) {
				return false
			}
		}
		return name.MatchString(o.text("name"))
	}
}

// withFields leaves out what a list's query does not ask for.
func withFields(o Object, fields []string) Object {
	if len(fields) > 0 {
		o = maps.Clone(o)
		maps.DeleteFunc(o, func(key string, _ any) bool { return !slices.Contains(fields, key) })
	}
	return o
}

func ok(body Object) answer { return answer{status: http.StatusOK, body: body} }

func (db *project) limit(name string) int {
	if limit, set := db.quotas[name]; set {
		return limit
	}
	return -1
}

type glance struct{ *project }

func (g glance) serve(q request) answer {
	if q.id != "" {
		return ok(g.need(images, q.id, http.StatusNotFound))
	}
	return g.rest(q, hooks{})
}

// listedImage leaves out hidden images, and other projects' community ones, unless they are asked for.
func listedImage(o Object, q request) bool {
	foreign := o["visibility"] == "community" && o["owner"] != Project
	return (o["os_hidden"] != true || q.query.Has("os_hidden")) && (!foreign || q.query.Has("visibility"))
}
