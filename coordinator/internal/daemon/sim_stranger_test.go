package daemon

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
)

// addition is something that a stranger has put on one of the cluster's resources.
type addition struct {
	move move
	// id is that of the group or the volume, or the key of the metadata item.
	id string
	// on is the id of the port or the server that got it.
	on string
	// node is the one that a volume belongs with. It is empty once the operator has removed that node.
	node string
	at   time.Time
}

// lastLook is how long before its call to delete a server muster may have read it last. Nova has no conditional delete,
// so a volume that is attached any later may be missed. It has to outlast the server all the same.
const lastLook = 500 * time.Millisecond

func hasID(objects []fakecloud.Object, id any) bool { return withID(objects, id) != nil }

func withID(objects []fakecloud.Object, id any) fakecloud.Object {
	for _, o := range objects {
		if o["id"] == id {
			return o
		}
	}
	return nil
}

func metadataOf(server fakecloud.Object) map[string]any {
	if items, is := server["metadata"].(fakecloud.Object); is {
		return items
	}
	items, _ := server["metadata"].(map[string]any)
	return items
}

func groupsOf(port fakecloud.Object) []any {
	groups, _ := port["security_groups"].([]any)
	return groups
}

// ownServers returns the cluster's servers, but for those that are being deleted.
func (w *world) ownServers() []fakecloud.Object {
	return slices.DeleteFunc(w.cloud.Objects("servers")["servers"], func(s fakecloud.Object) bool {
		return hasID(w.seen.foreign["servers"], s["id"]) || s["OS-EXT-STS:task_state"] == "deleting"
	})
}

// meddle has a stranger add something to a running server, or to its port.
func (w *world) meddle(e event) {
	servers := slices.DeleteFunc(w.ownServers(), func(s fakecloud.Object) bool { return s["status"] != "ACTIVE" })
	if len(servers) == 0 {
		return
	}
	server := servers[e.pick%len(servers)]
	added := addition{move: e.move, on: server["id"].(string), at: time.Now()}
	switch e.move {
	case addGroup:
		ports := w.cloud.Objects("ports")["ports"]
		port := ports[slices.IndexFunc(ports, func(p fakecloud.Object) bool { return p["device_id"] == added.on })]
		added.id = w.cloud.Add("security-groups", fakecloud.Object{"name": fmt.Sprint("lb-sg-", e.pick), "stateful": true})
		added.on = port["id"].(string)
		w.cloud.Set(added.on, "security_groups", append(slices.Clone(groupsOf(port)), added.id))
	case addMetadata:
		items := maps.Clone(metadataOf(server))
		added.id = fmt.Sprint("HA_Enabled_", e.pick)
		items[added.id] = "True"
		w.cloud.Set(added.on, "metadata", items)
	case addVolume:
		added.id = w.cloud.Add("volumes", fakecloud.Object{"name": fmt.Sprint("pvc-", e.pick), "status": "in-use", "size": 1,
			"server": added.on, "availability_zone": "nova", "bootable": "false"})
		added.node = server["name"].(string)
	}
	w.locked(func() {
		if !w.wanted[added.node] {
			added.node = ""
		}
		w.added = append(w.added, added)
	})
	w.strike(e.move, fmt.Sprintf("%s on %s of %s", added.id, added.on, server["name"]))
}

func (w *world) additions() (all []addition) {
	w.locked(func() { all = slices.Clone(w.added) })
	return all
}

func (w *world) isAddition(o fakecloud.Object) bool {
	return slices.ContainsFunc(w.additions(), func(a addition) bool { return a.id == o["id"] })
}

// checkAdditions follows each call that changes the cloud. A group lasts as long as its port, an item as long as its server,
// and a volume for ever: it comes off only with its server.
func (w *world) checkAdditions(call *http.Request) {
	added := w.additions()
	if len(added) == 0 {
		return
	}
	now := w.cloud.Objects("ports", "servers", "volumes", "security-groups")
	for i, a := range added {
		port, server, volume := withID(now["ports"], a.on), withID(now["servers"], a.on), withID(now["volumes"], a.id)
		updated := call.Method != http.MethodDelete && strings.Contains(call.URL.Path, a.on)
		kept := false
		switch a.move {
		case addGroup:
			kept = hasID(now["security-groups"], a.id) && (port == nil || slices.Contains(groupsOf(port), any(a.id)))
			if updated {
				w.cover(portUpdated)
			}
		case addMetadata:
			var rebuilt time.Time
			w.locked(func() { rebuilt = w.rebuilt[a.on] })
			// A rebuild takes only the whole set of items.
			tooLate := !rebuilt.IsZero() && a.at.After(rebuilt.Add(-lastLook)) && a.at.Before(rebuilt.Add(lateness+tick))
			if tooLate {
				w.locked(func() { w.added[i].on = "" })
			}
			kept = server == nil || tooLate || metadataOf(server)[a.id] == "True"
			if updated && strings.Contains(call.URL.Path, "/metadata") {
				w.cover(metadataUpdated)
			}
		case addVolume:
			attached := volume["server"] == a.on && volume["status"] == "in-use"
			kept = volume != nil && volume["status"] != "deleting" && (server == nil || attached)
		}
		if !kept {
			w.breach(keepsAdditions, "%s %s undoes this: %s, %s, on %s", call.Method, call.URL.Path, a.move, a.id, a.on)
		}
	}
}

// checkReattached looks for a stranger's volumes on the servers that the settled cluster has now.
func (w *world) checkReattached() {
	now := w.cloud.Objects("servers", "volumes")
	for _, a := range w.additions() {
		if a.node == "" {
			continue
		}
		server := withID(now["servers"], withID(now["volumes"], a.id)["server"])
		var deleted time.Time
		w.locked(func() { deleted = w.deleted[a.on] })
		if server == nil && !deleted.IsZero() && a.at.After(deleted.Add(-lastLook)) {
			continue
		}
		if server["name"] != a.node {
			w.breach(keepsAdditions, "the volume %s was attached to %s, and is not attached to its new server", a.id, a.node)
		} else if server["id"] != a.on {
			w.cover(volumeReattached)
		}
	}
}
