package process

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/renameio/v2"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider"
	"github.com/muster/muster/coordinator/internal/provider/providertest"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// TestMain makes the test binary a stand-in for the agent.
func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "run" && os.Args[2] == "--root" {
		fmt.Println(standIn(root(os.Args[3])))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func standIn(r root) error {
	var config wire.AgentConfig
	data, err := os.ReadFile(r.path(wire.AgentConfigPath))
	if err := errors.Join(err, json.Unmarshal(data, &config), os.MkdirAll(r.path(wire.AgentStateDir), 0o700)); err != nil {
		return err
	}
	if config.Token == "bad" {
		return errors.New("the config is no good")
	}
	dir, _ := os.Getwd()
	fmt.Printf("node=%s addresses=%v dir=%s environment=%v\n", config.Node, config.Addresses, dir, os.Environ())
	file, err := os.Create(r.path(wire.AgentLockPath))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		return err
	}
	time.Sleep(5 * time.Minute) // bounds the life of one that a killed test leaves behind
	return nil
}

const first = "t-bootstrap-0"

type fixture struct {
	providertest.Harness
	state, agent, token string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	agent, err := os.Executable()
	must(t, err)
	f := &fixture{state: t.TempDir(), agent: agent}
	f.Harness = providertest.Harness{
		New: func() provider.Provider { return New(f.state, f.agent, nil) },
		Spec: &cluster.Spec{
			Name: "t", Parallelism: 4, GossipPort: 17846, Endpoint: cluster.Endpoint{Port: 19500},
			Networks: []cluster.Network{
				{Name: "ctlplane", CIDR: netip.MustParsePrefix("127.10.1.0/24")},
				{Name: "api", CIDR: netip.MustParsePrefix("127.10.2.0/29")},
			},
			Roles: []cluster.Role{
				{Name: "bootstrap", Kind: setting.Bootstrap, Count: 1, Networks: []string{"ctlplane"}, Serve: cluster.Serve{Worker: "w.ign"}},
				{Name: "worker", Kind: setting.Worker, Count: 2, Networks: []string{"ctlplane", "api"}},
			},
		},
		Boot: func(id, node string) (provider.Boot, error) {
			return provider.Boot{Config: wire.AgentConfig{ClusterID: id, Node: node, Token: f.token}}, nil
		},
		Delete: func(t *testing.T, node, _ string) {
			f.kill(t, node)
			must(t, os.RemoveAll(string(f.root(node))))
		},
		Holdings: func(t *testing.T) []string {
			names, err := filepath.Glob(filepath.Join(f.state, "nodes", "*"))
			must(t, err)
			return names
		},
	}
	return f
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("error = %v, want one with %q", err, want)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (f *fixture) root(node string) root { return root(filepath.Join(f.state, "nodes", node)) }

func (f *fixture) pid(t *testing.T, node string) int {
	t.Helper()
	pid, held, err := f.root(node).lockHolder()
	if !held || pid <= 0 {
		t.Fatalf("%s has no agent (%v)", node, err)
	}
	return pid
}

// reaped waits until not even a zombie is left.
func reaped(t *testing.T, pid int) {
	t.Helper()
	eventually(t, "the agent is reaped", func() bool { return syscall.Kill(pid, 0) != nil })
}

func (f *fixture) kill(t *testing.T, node string) {
	t.Helper()
	pid := f.pid(t, node)
	must(t, syscall.Kill(pid, syscall.SIGKILL))
	reaped(t, pid)
}

func TestContract(t *testing.T) { providertest.Run(t, newFixture(t).Harness) }

func TestAgentStartsApartFromTheDaemon(t *testing.T) {
	t.Setenv("OS_PASSWORD", "hunter2")
	f := newFixture(t)
	t.Chdir(f.state)
	f.New = func() provider.Provider { return New(".", f.agent, nil) }
	c := providertest.NewCluster(t, f.Harness)
	const node = "t-worker-1"
	id := c.Apply(t).Server(node).ServerID
	console, err := c.Provider.Console(t.Context(), id)
	must(t, err)
	if want := "node=t-worker-1 addresses=[127.10.1.4 127.10.2.3] dir=" + string(f.root(node)); !strings.Contains(console, want) || strings.Contains(console, "hunter2") {
		t.Errorf("console = %q, want %q and no password", console, want)
	}
	info, err := os.Stat(f.root(node).path(wire.AgentConfigPath))
	must(t, err)
	if info.Mode() != 0o600 {
		t.Errorf("the config's mode is %v", info.Mode())
	}
	pid := f.pid(t, node)
	if group, err := syscall.Getpgid(pid); group != pid {
		t.Errorf("agent %d is in process group %d (%v), want its own", pid, group, err)
	}
	must(t, os.MkdirAll(f.root(node).path("sealed/inner"), 0o700))
	must(t, os.Chmod(f.root(node).path("sealed"), 0))
	c.Destroy(t)
	reaped(t, pid)
}

func TestDeadAgentStaysDeadAndOneStartedByHandIsFound(t *testing.T) {
	f := newFixture(t)
	c := providertest.NewCluster(t, f.Harness)
	c.Apply(t)
	f.kill(t, first)
	if state := c.Settled(t).Server(first).State; state != provider.Stopped {
		t.Errorf("state = %q, want stopped", state)
	}
	byHand := exec.CommandContext(t.Context(), f.agent, "run", "--root", string(f.root(first)))
	must(t, byHand.Start())
	eventually(t, "the node is active", func() bool { return c.Settled(t).Server(first).State == provider.Active })
	c.Destroy(t)
	wantError(t, byHand.Wait(), "terminated")
}

func TestInterruptedWorkIsFinished(t *testing.T) {
	for _, test := range []struct {
		stage stage
		alive bool
		want  plan.Action
	}{
		{claimed, false, plan.Replace},
		{configured, false, plan.Update},
		{configured, true, plan.Update},
		{deleting, true, plan.Replace},
		{"", false, plan.Create}, // before the record was in place
	} {
		t.Run(fmt.Sprint(test), func(t *testing.T) {
			f := newFixture(t)
			f.Spec.Roles[1].Count = 0
			c := providertest.NewCluster(t, f.Harness)
			c.Apply(t)
			r, pid := f.root(first), f.pid(t, first)
			found, err := r.inspect()
			must(t, err)
			must(t, r.advance(&found.record, test.stage))
			if !test.alive {
				f.kill(t, first)
			}
			if test.stage == "" {
				must(t, errors.Join(os.RemoveAll(string(r)), os.Mkdir(string(r), 0o700)))
				_, err := renameio.TempFile(string(r), r.path(recordName))
				must(t, err)
			}

			c.Provider = f.New()
			view := c.Apply(t)
			if len(view.Changes) != 1 || view.Changes[0].Action != test.want || view.Changes[0].Destructive {
				t.Errorf("changes = %+v, want a harmless %s", view.Changes, test.want)
			}
			if kept := test.alive && test.want == plan.Update; (f.pid(t, first) == pid) != kept {
				t.Errorf("the agent went from process %d to %d", pid, f.pid(t, first))
			}
		})
	}
}

func TestNewNetworkReplacesAtTheOldAddress(t *testing.T) {
	c := providertest.NewCluster(t, newFixture(t).Harness)
	old := c.Apply(t).Server(first)
	c.Spec.Roles[0].Networks = []string{"ctlplane", "api"}
	view := c.Apply(t)
	if len(view.Changes) != 1 || !view.Changes[0].Destructive {
		t.Errorf("changes = %+v, want one replacement", view.Changes)
	}
	if now := view.Server(first); now.Addresses["ctlplane"] != old.Addresses["ctlplane"] || len(now.Addresses) != 2 {
		t.Errorf("addresses went from %v to %v", old.Addresses, now.Addresses)
	}
}

func TestAgentThatEndsAtOnceIsReported(t *testing.T) {
	f := newFixture(t)
	f.token = "bad"
	_, err := providertest.NewCluster(t, f.Harness).TryApply()
	wantError(t, err, "cannot create server t-worker-0: its agent ended at once (exit status 1): the config is no good")
}

func TestRefusalsChangeNothing(t *testing.T) {
	listen := func(address string) func(*testing.T, *fixture) {
		return func(t *testing.T, _ *fixture) {
			listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.MustParseAddrPort(address)))
			must(t, err)
			t.Cleanup(func() { listener.Close() })
		}
	}
	for want, arrange := range map[string]func(*testing.T, *fixture){
		"t-worker-0: 127.10.1.3:17846/tcp is already in use":    listen("127.10.1.3:17846"),
		"t-bootstrap-0: 127.10.1.2:19500/tcp is already in use": listen("127.10.1.2:19500"),
		"t-worker-1: 127.10.1.4:17846/udp is already in use": func(t *testing.T, _ *fixture) {
			socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 10, 1, 4), Port: 17846})
			must(t, err)
			t.Cleanup(func() { socket.Close() })
		},
		"cannot run the agent":                func(_ *testing.T, f *fixture) { f.agent += ".missing" },
		"network api (127.10.2.0/29) is full": func(_ *testing.T, f *fixture) { f.Spec.Roles[1].Count = 6 },
		"holds files that are not this cluster's": func(t *testing.T, f *fixture) {
			must(t, f.root("t-worker-1").write("notes", "mine"))
		},
	} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t)
			arrange(t, f)
			before := f.Holdings(t)
			_, err := providertest.NewCluster(t, f.Harness).TryApply()
			wantError(t, err, want)
			if after := f.Holdings(t); !slices.Equal(before, after) {
				t.Errorf("the state directory went from %v to %v", before, after)
			}
		})
	}
}

func TestUnreadableRecordFailsTheSurvey(t *testing.T) {
	for want, content := range map[string]any{"its format is version 2": record{Version: 2}, "restore it": "damaged"} {
		f := newFixture(t)
		must(t, f.root(first).write(recordName, content))
		_, err := f.New().Survey(t.Context(), provider.Cluster{ID: "id", Spec: f.Spec})
		wantError(t, err, want)
	}
}
