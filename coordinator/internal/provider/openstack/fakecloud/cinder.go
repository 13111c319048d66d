package fakecloud

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

type cinder struct{ *project }

func (c cinder) serve(q request) answer {
	switch {
	case q.kind == "limits":
		size := 0
		for _, volume := range c.objects[volumes] {
			size += volume.number("size")
		}
		return ok(Object{"limits": Object{"absolute": Object{
			"maxTotalVolumes": c.limit("volumes"), "totalVolumesUsed": len(c.objects[volumes]),
			"maxTotalVolumeGigabytes": c.limit("gigabytes"), "totalGigabytesUsed": size,
		}}})
	case q.kind == "os-availability-zone":
		return listZones(c.config.VolumeZones)
	case q.action == "action":
		volume := c.need(volumes, q.id, http.StatusNotFound)
		status := volume["status"]
		require(status == "available" || (status == "in-use" && q.header.Get("OpenStack-API-Version") == "volume 3.42"),
			http.StatusBadRequest, "Invalid volume: status must be available to extend.")
		require(q.body.child("os-extend").number("new_size") > volume.number("size"), http.StatusBadRequest, "New size for extend must be greater than current size.")
		volume["status"] = "extending"
		c.after("volumev3", func() { volume["status"], volume["size"] = status, q.body.child("os-extend")["new_size"] })
		return answer{status: http.StatusAccepted}
	}
	return c.rest(q, hooks{create: c.createVolume, remove: c.removeVolume, view: func(o Object) Object {
		attachments := []Object{}
		if o["status"] == "in-use" || o["status"] == "detaching" {
			attachments = append(attachments, Object{"server_id": o["server"], "volume_id": o.id(), "device": cmp.Or(o.text("device"), "/dev/vdb")})
		}
		return Object{"attachments": attachments}
	}})
}

func (c cinder) createVolume(o Object) {
	usable := c.config.VolumeZones
	if o["volume_type"] == "default-zone-only" {
		usable = usable[:1]
	}
	o.defaults(Object{"availability_zone": usable[0], "volume_type": "__DEFAULT__", "bootable": "false"})
	if zone := o.text("availability_zone"); !slices.Contains(usable, zone) {
		require(c.config.VolumeZoneFallback, http.StatusBadRequest, "Availability zone '%s' is invalid.", zone)
		o["availability_zone"] = usable[0]
	}
	if step := c.config.VolumeStep; step > 0 {
		o["size"] = (o.number("size") + step - 1) / step * step
	}
	o["status"], o["created_at"] = "creating", time.Now().UTC().Format(bareTime)
	c.after("volumev3", func() {
		// No back end has this type.
		o["status"] = "available"
		if o["volume_type"] == "unschedulable" {
			o["status"] = "error"
		}
	})
}

func (c cinder) removeVolume(o Object) bool {
	require(o["status"] == "available" || o["status"] == "error", http.StatusBadRequest, "Invalid volume: status must be available or error.")
	o["status"] = "deleting"
	c.after("volumev3", func() { c.drop(volumes, "id", o.id()) })
	return false
}

func reserve(volume, server Object) {
	require(volume["status"] == "available", http.StatusBadRequest, "Invalid volume: status must be available to reserve.")
	volume["status"], volume["server"] = "reserved", server.id()
}

func release(volume Object) { volume["status"], volume["server"] = "available", nil }
