package process

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/muster/muster/test/harness"
)

var queue = make(harness.Queue, 12)

func TestMain(m *testing.M) { os.Exit(queue.Main(m, harness.LikeTests)) }

var ranges atomic.Int32

// fleet is a cluster with two loopback ranges of its own.
type fleet struct {
	*harness.Cluster
	// primary and service are the first three numbers of each range.
	primary, service string
}

func start(t *testing.T) fleet {
	queue.Join(t)
	return serve(t)
}

// serve is start for a test that does not wait in the queue.
func serve(t *testing.T) fleet {
	f := prepare(t, 32+os.Getpid()%64, 2*int(ranges.Add(1)%128))
	f.Serve()
	return f
}

// prepare returns a fleet with no daemon yet, on 127.second.third.0/24 and the next range.
func prepare(t *testing.T, second, third int) fleet {
	f := fleet{harness.New(t), fmt.Sprintf("127.%d.%d", second, third), fmt.Sprintf("127.%d.%d", second, third+1)}
	for _, kind := range []string{"bootstrap", "master", "worker"} {
		f.Write(kind+".ign", config(kind))
	}
	return f
}

func config(name string) string {
	return fmt.Sprintf(`{"ignition": {"version": "3.2.0"},
	"storage": {"files": [{"path": "/etc/kind", "contents": {"source": "data:,%[1]s"}}]},
	"systemd": {"units": [{"name": "%[1]s.service", "enabled": true,
		"contents": "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n"}]}}`, name)
}

// file returns a cluster file that ends with rest.
func (f fleet) file(rest string, args ...any) string {
	return fmt.Sprintf(`apiVersion: muster/v1
name: demo
domain: example.test
provider: {process: {}}
networks:
  - {name: ctlplane, cidr: %s.0/24}
  - {name: internal_api, cidr: %s.0/24}
serviceNetwork: internal_api
`, f.primary, f.service) + fmt.Sprintf(rest, args...) + "\n"
}

func (f fleet) workers(count int) string {
	return f.file("roles: [{name: Worker, kind: worker, count: %d}]", count)
}

func (f fleet) openshift(bootstraps, masters, workers int) string {
	return f.file(`roles:
  - {name: bootstrap, kind: bootstrap, count: %d, ignition: {file: bootstrap.ign}, serve: {master: master.ign, worker: worker.ign}}
  - {name: master, kind: master, count: %d}
  - {name: Worker, kind: worker, count: %d}`, bootstraps, masters, workers)
}

func (f fleet) path(node string, below ...string) string {
	return filepath.Join(f.StateDir, "nodes", node, filepath.Join(below...))
}

func (f fleet) read(node, path string) string {
	f.T.Helper()
	data, err := os.ReadFile(f.path(node, path))
	must(f.T, err)
	return string(data)
}

// install leaves what an installed node has, so that it is no longer new.
func (f fleet) install(node string) {
	f.T.Helper()
	must(f.T, os.MkdirAll(f.path(node, "etc/origin/node"), 0o755))
	must(f.T, os.WriteFile(f.path(node, "etc/origin/node/node.kubeconfig"), nil, 0o600))
}

func (f fleet) kill(node string) {
	f.T.Helper()
	f.SignalAgent(node, syscall.SIGKILL)
	f.Eventually("the agent has ended", func() error { return equal(f.AgentPID(node), 0) })
}

// runAgent starts an agent by hand, and returns the file that has its output.
func (f fleet) runAgent(root string) string {
	f.T.Helper()
	log, err := os.CreateTemp(root, "by-hand-*.log")
	must(f.T, err)
	defer log.Close()
	agent := exec.Command(harness.Agent, "run", "--root", root)
	agent.Stdout, agent.Stderr = log, log
	must(f.T, agent.Start())
	ended := make(chan struct{})
	go func() {
		_ = agent.Wait()
		close(ended)
	}()
	f.T.Cleanup(func() {
		_ = agent.Process.Kill()
		<-ended
	})
	return log.Name()
}

type member struct {
	Node       string
	Alive, New bool
}

// alive returns the members that a node's own gossip calls alive.
func (f fleet) alive(node string) (members []member) {
	result := harness.Capture(exec.Command(harness.Agent, "members", "--root", f.path(node), "-o", "json"))
	_ = json.Unmarshal([]byte(result.Stdout), &members) // an agent that is starting has none
	return slices.DeleteFunc(members, func(m member) bool { return !m.Alive })
}

func (f fleet) heardAsNew(by, node string) bool {
	return !slices.Contains(f.alive(by), member{Node: node, Alive: true, New: false})
}

func (f fleet) awaitMembers(node string, count int) {
	f.T.Helper()
	f.Eventually(node+" hears every member", func() error { return equal(len(f.alive(node)), count) })
}

func (f fleet) awaitGroup(name string, want ...string) {
	f.T.Helper()
	f.Eventually("the group "+name+" is right", func() error { return sameList(f.Group(name), want) })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

func sameList(got, want []string) error {
	if !slices.Equal(got, want) {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

// relay stands between the nodes and the coordinator, and can cut one address off.
type relay struct {
	mu    sync.Mutex
	cut   string
	conns map[string][]net.Conn
}

// relayed returns the coordinator key of a cluster whose nodes reach it through the relay.
func (f fleet) relayed() (*relay, string) {
	front, back := f.primary+".1:7847", f.primary+".1:7848"
	listener, err := net.Listen("tcp", front)
	must(f.T, err)
	f.T.Cleanup(func() { listener.Close() })
	r := &relay{conns: map[string][]net.Conn{}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go r.pass(conn, back)
		}
	}()
	return r, fmt.Sprintf("address: %q, listen: %q", front, back)
}

func (r *relay) pass(conn net.Conn, back string) {
	defer conn.Close()
	from := conn.RemoteAddr().(*net.TCPAddr).IP.String()
	r.mu.Lock()
	cut := r.cut == from || r.cut == everyone
	r.conns[from] = append(r.conns[from], conn)
	r.mu.Unlock()
	if cut {
		return
	}
	far, err := net.Dial("tcp", back)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(far, conn)
		far.Close()
	}()
	_, _ = io.Copy(conn, far)
}

const everyone = "*"

// cutOff breaks the connections of one address, or of everyone, and refuses its new ones. An empty one mends the cut.
func (r *relay) cutOff(address string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut = address
	for from, conns := range r.conns {
		for _, conn := range conns {
			if from == address || address == everyone {
				conn.Close()
			}
		}
	}
}
