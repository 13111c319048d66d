package fakecloud

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	taskState  = "OS-EXT-STS:task_state"
	launchedAt = "OS-SRV-USG:launched_at"
	// The time formats of Nova's usage fields and of Cinder.
	bareTime = "2006-01-02T15:04:05.000000"
)

var (
	zones       = []string{"nova", "second"}
	keyPairName = regexp.MustCompile(`^[a-zA-Z0-9_ -]+$`)
)

type nova struct {
	*project
	// consoles and badBuilds go by a server's name.
	consoles  map[string]string
	badBuilds map[string]int
}

func (n nova) serve(q request) answer {
	minor, _ := strconv.Atoi(strings.TrimPrefix(q.header.Get("X-OpenStack-Nova-API-Version"), "2.")) // 0 is the base version
	require(minor <= n.config.NovaMinor, http.StatusNotAcceptable, "Version 2.%d is not supported by the API.", minor)
	switch {
	case q.kind == "limits":
		return n.limits()
	case q.kind == "os-availability-zone":
		return listZones(zones)
	case q.kind == servers && q.action != "":
		return n.serverAction(n.need(servers, q.id, http.StatusNotFound), q, minor)
	}
	return n.rest(q, map[string]hooks{
		servers: {
			create: func(o Object) { n.createServer(o, q.body.child("os:scheduler_hints"), minor) },
			remove: n.removeServer,
			view: func(o Object) Object {
				return Object{"os-extended-volumes:volumes_attached": links(n.where(volumes, "server", o.id())...), "user_data": nil}
			},
		},
		keyPairs: {create: func(o Object) {
			require(keyPairName.MatchString(o.text("name")), http.StatusBadRequest, "Keypair name contains unsafe characters")
			require(n.find(keyPairs, o.text("name")) == nil, http.StatusConflict, "Key pair already exists.")
			o["id"] = o["name"]
		}},
		serverGroups: {
			create: func(o Object) {
				require(minor >= 15 || !strings.Contains(o.text("policies"), "soft-"), http.StatusBadRequest, "Invalid input for field/attribute policies.")
			},
			view: func(o Object) Object { return Object{"members": ids(n.where(servers, "group", o.id()))} },
		},
	}[q.kind])
}

func listZones(names []string) answer {
	var all []Object
	for _, zone := range names {
		all = append(all, Object{"zoneName": zone, "zoneState": Object{"available": true}})
	}
	return ok(Object{"availabilityZoneInfo": all})
}

// pickHost weighs as Nova's soft anti-affinity does: by the group's members that have been built, and not those still building.
func (n nova) pickHost(o Object) string {
	if n.config.Hosts == 0 {
		return "host-of-" + o.id()
	}
	load := make([]int, n.config.Hosts)
	for _, member := range n.where(servers, "group", o.text("group")) {
		if host, err := strconv.Atoi(member.text("hostId")); err == nil && o["group"] != nil && member["status"] == "ACTIVE" {
			load[host]++
		}
	}
	return strconv.Itoa(slices.Index(load, slices.Min(load)))
}

func (n nova) requireSameZone(server, volume Object) {
	require(!n.config.NoCrossZoneAttach || server["availability_zone"] == volume["availability_zone"],
		http.StatusBadRequest, "Server and volumes are not in the same availability zone.")
}

func (n nova) limits() answer {
	ram := 0
	for _, server := range n.objects[servers] {
		ram += n.find(flavors, server.child("flavor").id()).number("ram")
	}
	count := len(n.objects[servers])
	return ok(Object{"limits": Object{"absolute": Object{
		"maxTotalInstances": n.limit("instances"), "totalInstancesUsed": count, "maxTotalCores": n.limit("cores"), "totalCoresUsed": count,
		"maxTotalRAMSize": n.limit("ram"), "totalRAMUsed": ram, "maxServerGroups": n.limit("server_groups"), "totalServerGroupsUsed": len(n.objects[serverGroups]),
		"maxServerGroupMembers": n.limit("server_group_members"),
	}}})
}

// createServer takes hold of ports only when the build ends, as Nova does: until then a second server may ask for them too.
func (n nova) createServer(o, hints Object, minor int) {
	const bad = http.StatusBadRequest
	_, err := base64.StdEncoding.DecodeString(o.text("user_data"))
	require(err == nil && len(o.text("user_data")) <= 65535, bad, "Invalid input for field/attribute user_data.")
	for key, value := range o.child("metadata") {
		require(len(key) <= 255 && len([]rune(value.(string))) <= 255, bad, "Invalid input for field/attribute %s.", key)
	}
	o["flavor"], o["image"] = Object{"id": n.need(flavors, o.text("flavorRef"), bad).id()}, ""
	if image := o.text("imageRef"); image != "" {
		o["image"] = Object{"id": n.need(images, image, bad).id()}
		require(n.find(flavors, o.text("flavorRef")).number("disk") > 0, http.StatusForbidden,
			"Only volume-backed servers are allowed for flavors with zero disk.")
	}
	if name := o.text("key_name"); name != "" {
		n.need(keyPairs, name, bad)
	}
	if group := hints.text("group"); group != "" {
		o["group"] = n.need(serverGroups, group, bad).id()
	}
	o.defaults(Object{"availability_zone": zones[0]})
	for _, nic := range o.children("networks") {
		require(n.need(ports, nic.text("port"), bad).text("device_id") == "", http.StatusConflict, "Port %s is still in use.", nic.text("port"))
	}
	for _, disk := range o.children("block_device_mapping_v2") {
		require(disk["volume_type"] == nil || minor >= 67, bad, "Additional properties are not allowed ('volume_type' was unexpected)")
		if disk["source_type"] == "volume" {
			volume := n.need(volumes, disk.text("uuid"), bad)
			n.requireSameZone(o, volume)
			reserve(volume, o)
		}
	}
	o["hostId"] = n.pickHost(o)
	o["OS-EXT-AZ:availability_zone"], o["scheduler_hints"] = o["availability_zone"], hints
	o["status"], o["created"], o["config_drive"] = "BUILD", time.Now().UTC().Format(time.RFC3339), map[any]string{true: "True"}[o["config_drive"]]
	n.after("compute", func() { n.finishBuild(o) })
}

func (n nova) finishBuild(o Object) {
	fault := ""
	if n.badBuilds[o.text("name")] > 0 {
		n.badBuilds[o.text("name")]--
		fault = "No valid host was found."
	}
	for _, nic := range o.children("networks") {
		if port := n.find(ports, nic.text("port")); port == nil || port.text("device_id") != "" {
			fault = "Failed to allocate the network(s), not rescheduling."
		}
	}
	if fault != "" {
		o["status"], o["fault"] = "ERROR", Object{"code": 500, "message": fault}
		return
	}
	o["status"], o[launchedAt] = "ACTIVE", time.Now().UTC().Format(bareTime)
	for _, nic := range o.children("networks") {
		n.find(ports, nic.text("port"))["device_id"] = o.id()
	}
	for _, disk := range o.children("block_device_mapping_v2") {
		if disk["source_type"] == "image" && disk["destination_type"] == "volume" {
			n.add(volumes, Object{"size": disk["volume_size"], "server": o.id(), "bootable": "true", "device": "/dev/vda",
				"ephemeral": disk["delete_on_termination"]})
		}
	}
	for _, volume := range n.where(volumes, "server", o.id()) {
		volume["status"] = "in-use"
	}
}

func (n nova) removeServer(o Object) bool {
	if n.config.SoftDelete && o["status"] == "ACTIVE" {
		o["status"], n.hidden[o.id()] = "SOFT_DELETED", true
		return false
	}
	o[taskState] = "deleting"
	n.after("compute", func() {
		for _, port := range n.where(ports, "device_id", o.id()) {
			port["device_id"] = ""
			if port[MadeByNova] == true {
				n.drop(ports, "id", port.id())
			}
		}
		for _, volume := range n.where(volumes, "server", o.id()) {
			release(volume)
			if volume["ephemeral"] == true {
				cinder{n.project}.removeVolume(volume)
			}
		}
		n.drop(servers, "id", o.id())
	})
	return false
}

func (n nova) serverAction(o Object, q request, minor int) answer {
	if _, forced := q.body["forceDelete"]; forced {
		o["status"] = "SOFT_DELETED"
		n.removeServer(o)
		return answer{status: http.StatusAccepted}
	}
	if q.action == "action" {
		if q.body["os-getConsoleOutput"] != nil {
			return ok(Object{"output": n.consoles[o.text("name")]})
		}
		return n.changeState(o, q.body, minor)
	}
	require(o["status"] != "BUILD" && o["status"] != "ERROR" && o["status"] != resized && o[taskState] == nil, http.StatusConflict, "Cannot change instance %s in this state", o.id())
	switch q.method + " " + q.action {
	case "PUT metadata":
		o["metadata"] = q.body["metadata"]
		return ok(q.body)
	case "POST os-interface":
		port := n.need(ports, q.body.child("interfaceAttachment").text("port_id"), http.StatusNotFound)
		require(port.text("device_id") == "", http.StatusConflict, "Port %s is still in use.", port.id())
		port["device_id"] = o.id()
		return ok(q.body)
	case "DELETE os-interface":
		require(n.find(ports, q.item).text("device_id") == o.id(), http.StatusNotFound, "Port %s is not attached", q.item)
		n.find(ports, q.item)["device_id"] = ""
	case "POST os-volume_attachments":
		volume := n.need(volumes, q.body.child("volumeAttachment").text("volumeId"), http.StatusNotFound)
		n.requireSameZone(o, volume)
		reserve(volume, o)
		volume["ephemeral"] = q.body.child("volumeAttachment")["delete_on_termination"]
		n.after("volumev3", func() { volume["status"] = "in-use" })
		return ok(q.body)
	case "DELETE os-volume_attachments":
		volume := n.find(volumes, q.item)
		require(volume.text("server") == o.id(), http.StatusNotFound, "Instance %s is not attached to volume %s", o.id(), q.item)
		require(volume["status"] == "in-use", http.StatusBadRequest, "Invalid volume: status must be in-use.")
		volume["status"] = "detaching"
		n.after("volumev3", func() { release(volume) })
	default:
		require(false, http.StatusNotFound, "The resource could not be found.")
	}
	return answer{status: http.StatusAccepted}
}
