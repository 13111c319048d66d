package uplinks

import (
	"testing"
	"testing/synctest"

	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/wire"
)

// A link sends heartbeats only while Next returns.
func TestALinkDoesNotBlockWhileOtherNodesTemplatesRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, nodes := sevenNetworks(t, `{name: w, count: 1, files: [{path: /etc/name, template: "{{ .Node.Name }}"}]}`)
		for range cap(m.rendering) {
			m.rendering <- struct{}{}
		}
		u := connect(t, m, nodes[0])
		if down := u.Next(); down != nil {
			t.Fatalf("with no core free, it sends %+v", down)
		}
		m.state.View(func(*state.View) { u.link.Send(wire.Request{Restore: true}) })
		<-u.Wake()
		if down := u.Next(); down != nil {
			t.Fatalf("%+v overtakes the assignment", down)
		}

		<-m.rendering
		<-u.Wake()
		if down := u.Next(); down == nil || down.Assignment == nil || down.Directory == nil {
			t.Fatalf("once a core is free, it sends %+v", down)
		}
		if down := u.Next(); down == nil || len(down.Requests) != 1 {
			t.Errorf("after the assignment, it sends %+v", down)
		}
	})
}
