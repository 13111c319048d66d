package fakecloud

import (
	"fmt"
	"maps"
	"slices"
)

// The collections, by their names in URLs.
const (
	networks       = "networks"
	subnets        = "subnets"
	routers        = "routers"
	ports          = "ports"
	trunks         = "trunks"
	floatingIPs    = "floatingips"
	securityGroups = "security-groups"
	securityRules  = "security-group-rules"
	servers        = "servers"
	flavors        = "flavors"
	keyPairs       = "os-keypairs"
	serverGroups   = "os-server-groups"
	images         = "images"
	volumes        = "volumes"
	balancers      = "loadbalancers"
	listeners      = "listeners"
	pools          = "pools"
	monitors       = "healthmonitors"
	members        = "members"
)

// Object is a resource as JSON. The fake shares no types with the client, so that it can catch the client's mistakes.
type Object map[string]any

func (o Object) id() string { return o.text("id") }

func (o Object) text(key string) string {
	switch value := o[key].(type) {
	case nil:
		return ""
	case string:
		return value
	default:
		return fmt.Sprint(value)
	}
}

func (o Object) number(key string) int {
	if value, ok := o[key].(float64); ok {
		return int(value)
	}
	value, _ := o[key].(int)
	return value
}

func asObject(value any) Object {
	if o, ok := value.(map[string]any); ok {
		return o
	}
	o, _ := value.(Object)
	return o
}

func (o Object) child(key string) Object { return asObject(o[key]) }

func (o Object) values(key string) []any {
	values, _ := o[key].([]any)
	return values
}

func (o Object) children(key string) (children []Object) {
	for _, value := range o.values(key) {
		children = append(children, asObject(value))
	}
	return children
}

// defaults sets the fields that the request left out.
func (o Object) defaults(fields Object) {
	for key, value := range fields {
		if _, set := o[key]; !set {
			o[key] = value
		}
	}
}

func (o Object) with(fields Object) Object {
	merged := maps.Clone(o)
	maps.Copy(merged, fields)
	return merged
}

// links gives [{"id": ...}, ...].
func links(objects ...Object) []any {
	all := []any{}
	for _, o := range objects {
		if o != nil {
			all = append(all, Object{"id": o.id()})
		}
	}
	return all
}

func ids(objects []Object) []any {
	all := []any{}
	for _, o := range objects {
		all = append(all, o.id())
	}
	return all
}

// project is all that the services share. They use it under the cloud's lock.
type project struct {
	config  Config
	url     string
	objects map[string][]Object
	serial  int
	pending []*transition
	quotas  map[string]int
	hidden  map[string]bool
	// badMembers sends each new member to ERROR.
	badMembers bool
}

func (db *project) newID() string {
	db.serial++
	return fmt.Sprintf("00000000-0000-4000-8000-%012d", db.serial)
}

func (db *project) add(kind string, o Object) Object {
	o.defaults(Object{"id": db.newID(), "project_id": Project})
	if kind == ports || kind == routers {
		o.defaults(Object{revision: 1})
	}
	db.objects[kind] = append(db.objects[kind], o)
	return o
}

func (db *project) filter(kind string, keep func(Object) bool) (found []Object) {
	for _, o := range db.objects[kind] {
		if keep(o) {
			found = append(found, o)
		}
	}
	return found
}

func (db *project) where(kind, key, value string) []Object {
	return db.filter(kind, func(o Object) bool { return o.text(key) == value })
}

func (db *project) find(kind, id string) Object {
	if at := slices.IndexFunc(db.objects[kind], func(o Object) bool { return o.id() == id }); at >= 0 {
		return db.objects[kind][at]
	}
	return nil
}

func (db *project) drop(kind, key, value string) {
	db.objects[kind] = slices.DeleteFunc(db.objects[kind], func(o Object) bool { return o.text(key) == value })
}

// transition is the end of a change, which comes after some more requests to a service.
type transition struct {
	service string
	left    int
	finish  func()
}

func (db *project) after(service string, finish func()) {
	db.pending = append(db.pending, &transition{service, 1, finish})
}

func (db *project) tick(service string) {
	var due []*transition
	db.pending = slices.DeleteFunc(db.pending, func(t *transition) bool {
		if t.service != service {
			return false
		}
		t.left--
		if t.left < 0 {
			due = append(due, t)
		}
		return t.left < 0
	})
	for _, t := range due {
		t.finish()
	}
}

func (db *project) settle() {
	for len(db.pending) > 0 {
		db.tick(db.pending[0].service)
	}
}

func (db *project) need(kind, id string, status int) Object {
	o := db.find(kind, id)
	require(o != nil, status, "%s %s could not be found", kind, id)
	return o
}

func (db *project) lacks(name string) bool { return slices.Contains(db.config.Without, name) }

func (db *project) attachments(kind string, o Object) (others []Object) {
	switch kind {
	case ports:
		return []Object{db.find(servers, o.text("device_id")), db.find(routers, o.text("device_id"))}
	case volumes:
		return []Object{db.find(servers, o.text("server"))}
	case floatingIPs, trunks:
		for _, part := range append(o.children("sub_ports"), o) {
			others = append(others, db.find(ports, part.text("port_id")))
		}
	case members:
		behind := db.filter(ports, func(p Object) bool { return firstIP(p).text("ip_address") == o.text("address") })
		return append(behind, db.find(pools, o.text("pool_id")))
	}
	return others
}
