package fakecloud

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
)

const revision = "revision_number"

// shared answers the calls with which several programs can each change their own part of one resource.
func (db *project) shared(q request) (result answer, handled bool) {
	switch {
	case q.action == "tags":
		return db.changeTag(db.need(q.kind, q.id, http.StatusNotFound), q), true
	case q.action == "metadata" && (q.method == http.MethodPost || q.method == http.MethodDelete):
		return db.changeMetadata(db.need(q.kind, q.id, http.StatusNotFound), q), true
	case q.action == "os-volume_attachments" && q.method == http.MethodGet:
		require(db.config.NovaMinor >= 79, http.StatusNotAcceptable, "Version 2.79 is not supported by the API.")
		volume := db.find(volumes, q.item)
		require(volume.text("server") == q.id, http.StatusNotFound, "Instance %s is not attached to volume %s", q.id, q.item)
		return ok(Object{"volumeAttachment": Object{"volumeId": q.item, "delete_on_termination": volume["ephemeral"] == true}}), true
	case q.service == "network" && q.method == http.MethodPut && q.action == "":
		o := db.need(q.kind, q.id, http.StatusNotFound)
		condition := q.header.Get("If-Match")
		require(condition == "" || condition == fmt.Sprintf("%s=%d", revision, o.number(revision)),
			http.StatusPreconditionFailed, "Constrained to %s, but current revision is %d", condition, o.number(revision))
		revise(o)
	}
	return answer{}, false
}

// revise counts a change to a Neutron resource.
func revise(o Object) {
	if _, counted := o[revision]; counted {
		o[revision] = o.number(revision) + 1
	}
}

func (db *project) changeTag(o Object, q request) answer {
	require(!db.lacks("standard-attr-tag"), http.StatusForbidden, "Tags are disallowed by policy.")
	tags := slices.DeleteFunc(slices.Clone(o.values("tags")), func(tag any) bool { return tag == q.item })
	revise(o)
	if q.item == "" {
		o["tags"] = q.body["tags"]
		return ok(q.body)
	}
	if q.method == http.MethodPut {
		o["tags"] = append(tags, q.item)
		return answer{status: http.StatusCreated}
	}
	require(len(tags) < len(o.values("tags")), http.StatusNotFound, "Tag %s could not be found.", q.item)
	o["tags"] = tags
	return answer{status: http.StatusNoContent}
}

func (db *project) changeMetadata(o Object, q request) answer {
	if q.kind == servers {
		require(o["status"] != "BUILD" && o["status"] != "ERROR", http.StatusConflict, "Cannot change instance %s in this state", o.id())
	}
	metadata := map[string]any{}
	maps.Copy(metadata, o.child("metadata"))
	maps.Copy(metadata, q.body.child("metadata"))
	require(len(metadata) <= 128, http.StatusForbidden, "Maximum number of metadata items exceeds 128")
	o["metadata"] = metadata
	if q.method == http.MethodPost {
		return ok(Object{"metadata": metadata})
	}
	require(metadata[q.item] != nil, http.StatusNotFound, "Metadata item was not found")
	delete(metadata, q.item)
	if q.kind == volumes {
		return answer{status: http.StatusOK}
	}
	return answer{status: http.StatusNoContent}
}
