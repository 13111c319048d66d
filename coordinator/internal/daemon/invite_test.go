package daemon

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

func control(rest string) string {
	return quorum("control", 3, "setup: {first: x, others: x, invite: x}, "+rest)
}

func managed(count int, rest string) string {
	return role("worker", count, "managedBy: control, setup: {others: x, invite: x}, hooks: {leave: x}, "+rest)
}

// mail is what the nodes have been sent, by name.
type mail struct {
	invites     map[string][]wire.Request
	directories map[string]*wire.Directory
}

// invite lets the permits and invitations that are due go out.
func (r *rig) invite() mail {
	time.Sleep(time.Minute) // any pause after a lost answer
	r.ensure("keep the services' inputs and permits")
	r.ensure("invite a node")
	synctest.Wait()
	m := mail{map[string][]wire.Request{}, map[string]*wire.Directory{}}
	for name, s := range r.cloud.servers {
		if s.link == nil {
			continue
		}
		down := cmp.Or(s.link.Next(), &wire.Down{})
		m.directories[name] = down.Directory
		for _, request := range down.Requests {
			if request.Hook != nil {
				m.invites[name] = append(m.invites[name], request)
			}
		}
	}
	return m
}

// only returns the one script that is asked for, and where.
func (m mail) only(t *testing.T, about string) (inviter string, id uint64) {
	t.Helper()
	all := slices.Concat(slices.Collect(maps.Values(m.invites))...)
	if len(all) != 1 || !slices.Contains(all[0].Hook.Env, "MUSTER_NODE="+about) {
		t.Fatalf("got %+v, want one script about %s", m.invites, about)
	}
	return slices.Collect(maps.Keys(m.invites))[0], all[0].ID
}

func (r *rig) replies(name string, reply wire.Reply) {
	must(r.t, r.cloud.servers[name].link.Receive(wire.Up{Replies: []wire.Reply{reply}}))
	synctest.Wait()
}

func TestEachAttemptAtSetupHasAnInvitationOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, control(""), managed(1, ""))
		r.tells("w0", wire.Setup{Asks: true, Invitation: 7})
		if m := r.invite(); len(m.invites) > 0 || !strings.Contains(m.directories["w0"].Permit.Wait, "a node of role control that is set up") {
			t.Fatalf("before any node is set up: %+v, %+v", m.invites, m.directories["w0"])
		}

		r.tells("c1", founded)
		inviter, id := r.invite().only(t, "w0")
		if again := r.invite(); inviter != "c1" || len(again.invites) > 0 {
			t.Fatalf("%s is asked, and then %+v", inviter, again.invites)
		}
		r.replies(inviter, wire.Reply{ID: id, Invitation: []byte("token")})
		m := r.invite()
		got := m.directories["w0"]
		if got.Permit.Part != wire.SetupOthers || got.Invitation.ID != 7 || string(got.Invitation.Contents) != "token" || len(m.invites) > 0 {
			t.Fatalf("w0 has %+v, and the others %+v", got, m.invites)
		}

		r.tells("w0", wire.Setup{Part: wire.SetupOthers, Outcome: wire.Underway})
		if got := r.invite().directories["w0"]; got.Invitation != nil {
			t.Errorf("once it is used, w0 is still sent %+v", got.Invitation)
		}
		r.tells("w0", wire.Setup{Asks: true, Invitation: 9, Part: wire.SetupOthers, Outcome: wire.Faulted})
		inviter, id = r.invite().only(t, "w0")
		r.replies(inviter, wire.Reply{ID: id, Error: "exit status 3", Output: []string{"no quorum"}, Invitation: []byte("half")})
		refusal := r.invite().directories["w0"].Invitation
		if refusal.ID != 9 || refusal.Failure != "setup.invite failed on c1: exit status 3" || refusal.Output[0] != "no quorum" || refusal.Contents != nil {
			t.Errorf("after a failure, w0 has %+v", refusal)
		}
	})
}

func TestALostInvitationIsMadeAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, control(""), managed(1, ""))
		r.tells("c0", founded)
		r.tells("c1", joined)
		r.tells("w0", wire.Setup{Asks: true, Invitation: 7})
		first, _ := r.invite().only(t, "w0")
		r.cloud.servers[first].link.Close()
		r.cloud.servers[first].link = nil
		if second, _ := r.invite().only(t, "w0"); second == first {
			t.Errorf("%s is asked again", first)
		}
	})
}

func TestAQuorumIsInvitedSinglyAndALargeRoleAFewAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, control(""), managed(9, ""))
		r.tells("c0", founded)
		r.tells("c1", wire.Setup{Asks: true, Invitation: 1})
		r.tells("c2", wire.Setup{Asks: true, Invitation: 2})
		r.invite().only(t, "c1")
		for name := range r.cloud.servers {
			if name[0] == 'w' {
				r.tells(name, wire.Setup{Asks: true, Invitation: 3})
			}
		}
		if got := r.invite().invites; len(got) != 1 || len(got["c0"]) != 3 {
			t.Errorf("got %+v, want three more on c0", got)
		}
	})
}

func TestAManagedNodeLeavesThroughItsManager(t *testing.T) {
	r := newRig(t, control(""), managed(4, ""))
	r.do(replace("w0"))
	r.expect("leave w0, delete w0, create w0", client.RolloutIdle)
	r.do(r.file(control(""), managed(3, "")))
	r.expect("leave w3, delete w3", client.RolloutIdle)

	r.lose("w2")
	r.do(r.file(control(""), managed(2, "")))
	r.expect("leave w2", client.RolloutIdle)
	r.lose("w1")
	r.do(r.file(control(""), managed(2, "")))
	r.expect("leave w1, create w1", client.RolloutIdle)
	r.do(r.file(control(""), managed(3, "")))
	r.expect("create w2", client.RolloutIdle)
}

func TestAManagedRoleChangesOnlyAfterItsManager(t *testing.T) {
	r := newRig(t, control(""), managed(1, ""))
	r.trouble["dead c2"] = true
	r.run()
	// A manager that is down holds up no change that it has no part in.
	r.do(r.file(control(""), managed(1, "packages: [p]")))
	r.expect("assign w0", client.RolloutIdle)

	r.do(r.file(control("packages: [q]"), managed(1, "packages: [q]")))
	r.expect("", client.RolloutWaiting)
	delete(r.trouble, "dead c2")
	r.expect("assign c0, assign c1, assign c2, assign w0", client.RolloutIdle)
}

func TestAFailedManagedNodeWaitsForItsManagerToo(t *testing.T) {
	r := newRig(t, control(""), managed(1, ""))
	s := r.cloud.servers["w0"]
	s.summary.Sequence++
	s.summary.State = wire.Failed
	r.tells("w0", joined, wire.StepReport{Name: wire.HealthStep, State: wire.StepFailed})
	r.hearAgents()
	r.do(r.file(control("packages: [p]"), managed(1, "packages: [p]")))
	r.expect("assign c0, assign c1, assign c2, assign w0", client.RolloutIdle)
}

func TestTheOnlyNodeThatCouldInviteIsNeverReplaced(t *testing.T) {
	r := newRig(t, quorum("control", 1, "setup: {first: x, others: x, invite: x}"))
	request := replace("c0")
	request.SkipMembership = true
	r.refuses(request, "first add members with muster scale control 3")
}
