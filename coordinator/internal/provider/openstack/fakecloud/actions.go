package fakecloud

import (
	"cmp"
	"net/http"
	"slices"
)

const (
	resized = "VERIFY_RESIZE"
	// MadeByNova is set on a port that Nova made for a server, and deletes with it.
	MadeByNova = "made_by_nova"
	// Boots counts how often a server has been started again, and formerFlavor is the one that a resize can go back to.
	Boots        = "boots"
	formerFlavor = "former_flavor"
)

// changeState carries out the actions that restart a server, or stop it.
func (n nova) changeState(o, body Object, minor int) answer {
	has := func(action string) bool {
		_, found := body[action]
		return found
	}
	// begin shows a task under way, in a server that is in one of these states, until finish has run.
	begin := func(task, meanwhile string, finish func(), states ...string) {
		require(o[taskState] == nil && slices.Contains(states, o.text("status")), http.StatusConflict,
			"Cannot change instance %s while it is %s, in task_state %v", o.id(), o["status"], o[taskState])
		o[taskState], o["status"] = task, cmp.Or(meanwhile, o.text("status"))
		n.after("compute", func() {
			if o[taskState] == task { // it may have been deleted meanwhile
				delete(o, taskState)
				finish()
			}
		})
	}
	boot := func(status string) { o["status"], o[Boots] = status, o.number(Boots)+1 }
	switch was := o.text("status"); {
	case has("reboot"):
		require(was != resized && o[taskState] == nil, http.StatusConflict, "Cannot 'reboot' instance %s while it is %s", o.id(), was)
		boot("ACTIVE")
	case has("os-stop"):
		begin("powering-off", "", func() { o["status"] = "SHUTOFF" }, "ACTIVE", "ERROR")
	case has("os-start"):
		begin("powering-on", "", func() { boot("ACTIVE") }, "SHUTOFF")
	case has("resize"):
		flavor := n.need(flavors, body.child("resize").text("flavorRef"), http.StatusBadRequest)
		require(o[taskState] != nil || was == resized || flavor.id() != o.child("flavor").id(), http.StatusBadRequest, "When resizing, instances must change flavor!")
		begin("resize_prep", "RESIZE", func() {
			o[formerFlavor], o["flavor"] = o["flavor"], Object{"id": flavor.id()}
			boot(resized)
		}, "ACTIVE", "SHUTOFF")
	case has("confirmResize"):
		require(was == resized && o[taskState] == nil, http.StatusConflict, "Cannot 'confirmResize' instance %s while it is %s", o.id(), was)
		o["status"] = "ACTIVE"
		return answer{status: http.StatusNoContent}
	case has("revertResize"):
		begin("resize_reverting", "REVERT_RESIZE", func() {
			o["flavor"] = o[formerFlavor]
			boot("ACTIVE")
		}, resized)
	case has("rebuild"):
		given := body.child("rebuild")
		require(given["user_data"] == nil || minor >= 57, http.StatusBadRequest, "Additional properties are not allowed ('user_data' was unexpected)")
		image := n.need(images, given.text("imageRef"), http.StatusBadRequest)
		finish := func() { boot("ACTIVE") }
		if was == "SHUTOFF" {
			finish = func() { o["status"] = was }
		}
		begin("rebuilding", "REBUILD", finish, "ACTIVE", "SHUTOFF", "ERROR")
		o["image"], o["metadata"], o["user_data"] = Object{"id": image.id()}, given["metadata"], given["user_data"]
		return answer{status: http.StatusAccepted, body: Object{"server": Object{"id": o.id()}}}
	default:
		require(false, http.StatusBadRequest, "There is no such action")
	}
	return answer{status: http.StatusAccepted}
}
