package daemon

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"github.com/muster/muster/internal/setting"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/api/handlers"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

// failingDisk fails one write, of the state or of events, and with lasting every later one too.
type failingDisk struct {
	*store.Store
	// left counts down to that write. It is negative while none is to fail.
	left    int
	lasting bool
	failed  bool
}

func (d *failingDisk) fails() bool {
	d.left--
	hit := d.left == 0 || (d.failed && d.lasting)
	d.failed = d.failed || hit
	return hit
}

func (d *failingDisk) Write(changed store.Contents) error {
	if d.fails() {
		return syscall.ENOSPC
	}
	return d.Store.Write(changed)
}

func (d *failingDisk) WriteEvents(added []client.Event, dropped []uint64) error {
	if d.fails() {
		return syscall.ENOSPC
	}
	return d.Store.WriteEvents(added, dropped)
}

// changingCommand is a route that changes something, and what a cluster needs for that.
type changingCommand struct {
	route string
	// prepare returns the path and the body of the call.
	prepare func(*rig) (string, any)
}

func approving(request func(*rig) client.PlanRequest) changingCommand {
	return changingCommand{api.Approve.Pattern, func(r *rig) (string, any) {
		return "/v1/plans/" + r.planAtOnce(request(r)).ID + "/approve", client.Approval{AllowDelete: true, UndoEdits: true}
	}}
}

func asking(request client.PlanRequest) changingCommand {
	return approving(func(*rig) client.PlanRequest { return request })
}

func calling(route, node string, body any, first func(*rig)) changingCommand {
	return changingCommand{route, func(r *rig) (string, any) {
		if first != nil {
			first(r)
		}
		return strings.NewReplacer("POST ", "", "{node}", node, "{name}", node).Replace(route), body
	}}
}

func stopRollout(r *rig) {
	r.trouble["drain w0"] = true
	r.do(replace("w0"))
	r.expect("drain w0", client.RolloutStopped)
}

// reportNew has every node say that it was never installed.
func reportNew(r *rig) {
	for _, s := range r.cloud.servers {
		s.summary.Sequence++
		s.summary.New, s.summary.Container.State = true, wire.Absent
	}
	r.hearAgents()
}

var bothWorkers = api.NodeNames{Nodes: []string{"w0", "w1"}}

func reportBoots(r *rig) {
	for _, s := range r.cloud.servers {
		must(r.t, s.link.Receive(wire.Up{Report: &wire.Report{Boot: "first"}}))
	}
}

func joinAdopted(r *rig) {
	r.do(client.PlanRequest{Adopt: &client.Adopt{Role: "worker", Node: "old"}})
	config, err := r.Nodes.Invite("old", false)
	must(r.t, err)
	r.agent("old", &server{boot: config})
}

var changingCommands = map[string]changingCommand{
	"apply": approving(func(r *rig) client.PlanRequest { return r.file(masters(1), workers(3, "packages: [a]")) }),
	"apply over a stopped rollout": approving(func(r *rig) client.PlanRequest {
		stopRollout(r)
		return r.file(masters(1), workers(2))
	}),
	"apply after a restore": approving(func(r *rig) client.PlanRequest {
		r.restoreFrom(r.backUp())
		return r.file(masters(1), workers(3))
	}),
	"upgrade": approving(func(r *rig) client.PlanRequest {
		r.install("2")
		r.restart()
		return client.PlanRequest{Upgrade: &client.Upgrade{}}
	}),
	"scale":          asking(client.PlanRequest{Scale: &client.Scale{Role: "worker", Count: 1}}),
	"remove":         asking(client.PlanRequest{Remove: []string{"w0"}}),
	"replace":        asking(client.PlanRequest{Replace: []string{"w0"}}),
	"adopt":          asking(client.PlanRequest{Adopt: &client.Adopt{Role: "worker", Node: "old"}}),
	"destroy":        asking(client.PlanRequest{Destroy: true}),
	"adopt, reissue": calling(api.JoinFile.Pattern, "old", api.JoinRequest{Reissue: true}, joinAdopted),
	"pause":          calling(api.PauseRollout.Pattern, "", nil, nil),
	"resume": calling(api.ResumeRollout.Pattern, "", nil, func(r *rig) {
		stopRollout(r)
		must(r.t, r.pause(true))
	}),
	"retry":           calling(api.Retry.Pattern, "w0", nil, nil),
	"retry of a turn": calling(api.Retry.Pattern, "w0", nil, stopRollout),
	"mark":            calling(api.MarkNew.Pattern, "w0", nil, nil),
	"playbook":        calling(api.Playbooks.Pattern, "", api.PlaybookQuery{Begin: true}, reportNew),
	"installed": calling(api.Installed.Pattern, "", []api.Install{{Identity: wire.Identity{Node: "m0", Generation: 1}}}, func(r *rig) {
		reportNew(r)
		_, err := r.Profile.Playbooks(r.t.Context(), api.PlaybookQuery{Begin: true})
		must(r.t, err)
	}),
	"setup": {api.Setup.Pattern, func(r *rig) (string, any) {
		r.do(r.file(masters(1), workers(2, "setup: {first: x}")))
		return "/v1/roles/worker/setup", api.SetupAnswer{Done: new(true)}
	}},
	"undo": approving(func(r *rig) client.PlanRequest {
		r.do(r.file(masters(1), workers(3)))
		r.run()
		return client.PlanRequest{Undo: true}
	}),
	"reboot": calling(api.Reboot.Pattern, "", api.RebootRequest{NodeNames: bothWorkers}, reportBoots),
	"reboot --cancel": calling(api.CancelReboot.Pattern, "", bothWorkers, func(r *rig) {
		reportBoots(r)
		_, err := r.Power.Reboot(r.t.Context(), api.RebootRequest{NodeNames: bothWorkers})
		must(r.t, err)
	}),
	"stop": calling(api.Stop.Pattern, "", api.StopRequest{NodeNames: bothWorkers}, nil),
	"start": calling(api.Start.Pattern, "", bothWorkers, func(r *rig) {
		_, err := r.Power.Stop(api.StopRequest{NodeNames: bothWorkers, Force: true})
		must(r.t, err)
		r.run()
	}),
	"rotate":        calling(api.Rotate.Pattern, "", nil, nil),
	"rotate --root": calling(api.Rotate.Pattern, "", api.RotateRequest{Root: true}, nil),
	"access add":    calling(api.AddAccess.Pattern, "alice", alice, nil),
	"access revoke": calling(api.RevokeAccess.Pattern, "alice", nil, addAlice),
	"access confirm": calling(api.ConfirmAccess.Pattern, "alice", nil, func(r *rig) {
		addAlice(r)
		r.restoreFrom(r.backUp())
	}),
}

var alice = api.AccessRequest{Name: "alice", Role: api.Reader, Key: strings.Repeat("a", 64), Lifetime: setting.Duration(time.Hour)}

func addAlice(r *rig) {
	_, err := r.Access.Add(r.t.Context(), alice)
	must(r.t, err)
}

// held returns all that the daemon holds in memory, and all that it has stored. Keys differ from run to run, so only their number counts.
func (r *rig) held() (memory, stored string) {
	describe := func(c store.Contents) string {
		for i := range c.Nodes {
			c.Nodes[i].Signed = nil
		}
		c.Nodes = slices.DeleteFunc(c.Nodes, func(n roster.Record) bool { return n.Removed })
		slices.SortFunc(c.Nodes, func(a, b roster.Record) int { return cmp.Compare(a.Name, b.Name) })
		access := slices.Clone(*cmp.Or(c.Access, new([]store.Credential)))
		for i := range access {
			access[i].Root = ""
		}
		all, err := json.MarshalIndent([]any{access, c.Desired, c.Work, cmp.Or(c.Restore, &store.Restore{}), c.Setups, c.Nodes, len(c.Secrets.GossipKeys)}, "", " ")
		must(r.t, err)
		return string(all)
	}
	r.State.View(func(v *state.View) {
		c := store.Contents{Desired: &v.Desired, Work: &v.Work, Restore: &v.Restore, Setups: &v.Setups, Access: &v.Access, Secrets: new(r.State.CA.Secrets())}
		for _, n := range v.Roster.Nodes() {
			c.Nodes = append(c.Nodes, n.Record)
		}
		memory = fmt.Sprintln(describe(c), slices.Sorted(maps.Keys(v.Links)), v.Run.Context.Err())
	})
	snapshot, _, err := r.store.Snapshot()
	must(r.t, err)
	path := filepath.Join(r.t.TempDir(), store.FileName)
	must(r.t, os.WriteFile(path, snapshot, 0o600))
	db, contents, err := store.Open(path)
	must(r.t, err)
	must(r.t, db.Close())
	return memory, describe(contents)
}

// outcome is what a command left, when one of its writes was to fail.
type outcome struct {
	before, after   [2]string
	refused, failed bool
}

func attempt(t *testing.T, c changingCommand, write int, lasting bool) (o outcome) {
	synctest.Test(t, func(t *testing.T) {
		disk := &failingDisk{left: -1, lasting: lasting}
		r := emptyRig(t, nil)
		r.disk = func(db *store.Store) state.Store {
			disk.Store = db
			return disk
		}
		r.restart()
		r.do(r.file(masters(1), workers(2)))
		r.run()
		path, body := c.prepare(r)
		must(t, r.State.Save())
		o.before[0], o.before[1] = r.held()

		encoded, err := json.Marshal(body)
		must(t, err)
		answer := httptest.NewRecorder()
		disk.left = write
		handlers.New(&r.Daemon).ServeHTTP(answer, httptest.NewRequestWithContext(handlers.OnSocket(impatient(), nil), http.MethodPost, path, bytes.NewReader(encoded)))
		// A rotation that has begun goes on when its caller leaves.
		o.refused = answer.Code != http.StatusOK && !strings.Contains(answer.Body.String(), "the rotation goes on")
		o.failed = disk.failed
		if o.refused && (!o.failed || !strings.Contains(answer.Body.String(), `"kind":"store"`)) {
			t.Fatalf("it is refused for another cause than the store: %s", answer.Body)
		}
		if o.refused { // nothing of it may be written behind either
			*disk = failingDisk{Store: disk.Store, left: -1}
			must(t, r.State.Save())
		}
		o.after[0], o.after[1] = r.held()
		time.Sleep(time.Second) // for the timers that gather news
	})
	return o
}

func TestACommandTakesEffectWholeOrNotAtAll(t *testing.T) {
	for name, c := range changingCommands {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			whole := attempt(t, c, -1, false)
			if whole.after[0] == whole.before[0] || whole.after[1] == whole.before[1] {
				t.Fatal("the command changes nothing, so the test shows nothing")
			}
			var refusals int
			for _, lasting := range []bool{false, true} {
				for write := 1; ; write++ {
					got := attempt(t, c, write, lasting)
					want := whole.after
					if got.refused {
						want = got.before
						refusals++
					}
					for i, where := range []string{"in memory", "in the store"} {
						if got.after[i] != want[i] {
							t.Fatalf("write %d failed (refused: %t), and %s %s", write, got.refused, where, firstDifference(got.after[i], want[i]))
						}
					}
					if !got.failed {
						break
					}
				}
			}
			if refusals == 0 {
				t.Error("no failed write made it fail")
			}
		})
	}
}

func firstDifference(got, want string) string {
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	near := func(s string) string { return s[max(0, at-100):min(len(s), at+100)] }
	return fmt.Sprintf("is\n%s\nwant\n%s", near(got), near(want))
}

func TestEveryRouteThatChangesSomethingHasAFailingWrite(t *testing.T) {
	source, err := os.ReadFile("../api/routes.go")
	must(t, err)
	covered := map[string]bool{api.MakePlan.Pattern: true, api.Inventory.Pattern: true, api.Backup.Pattern: true, // these store nothing
		api.Exec.Pattern: true, api.FollowLogs.Pattern: true, api.LockPlaybooks.Pattern: true,
		api.RefreshAccess.Pattern: true} // it is the write of access add, for a caller that is not on the socket
	for _, c := range changingCommands {
		covered[c.route] = true
	}
	for _, route := range regexp.MustCompile(`POST /[^"]*`).FindAllString(string(source), -1) {
		if !covered[route] {
			t.Errorf("changingCommands lacks %s", route)
		}
	}
}
