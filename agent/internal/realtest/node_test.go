//go:build real

package realtest

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
)

const (
	// binary is where the tests are in a node. Being run from there is what lets them touch "/".
	binary   = "/usr/local/bin/muster-realtest"
	patience = 90 * time.Second
)

var inNode = os.Args[0] == binary

// lab is what the tests share on the outside.
var lab struct {
	mu      sync.Mutex
	dir     string
	network string
	subnet  netip.Prefix
	nodes   map[string]node
}

type node struct {
	name    string
	address netip.Addr
}

func TestMain(m *testing.M) {
	if inNode && len(os.Args) == 2 && os.Args[1] == "firewall" {
		if err := firewallCommand(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	status := m.Run()
	var err error
	for _, n := range lab.nodes {
		err = errors.Join(err, exec.Command("docker", "rm", "--force", "--volumes", n.name).Run())
	}
	if lab.network != "" {
		err = errors.Join(err, exec.Command("docker", "network", "rm", lab.network).Run())
	}
	if err = errors.Join(err, os.RemoveAll(lab.dir)); err != nil {
		fmt.Fprintln(os.Stderr, "cannot clean up:", err)
		status = 1
	}
	os.Exit(status)
}

func command(t *testing.T, name string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	output, err := exec.CommandContext(ctx, name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", name, strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output))
}

// sh runs a script, and only ever in a node.
func sh(t *testing.T, script string) string {
	t.Helper()
	if !inNode {
		t.Fatal("this test must run in a node")
	}
	return command(t, "sh", "-ec", script)
}

func (n node) sh(t *testing.T, script string) string {
	t.Helper()
	return command(t, "docker", "exec", n.name, "sh", "-ec", script)
}

// delegated runs the calling test in the named node and returns true, unless this is that run.
func delegated(t *testing.T, name string) bool {
	t.Helper()
	if inNode {
		return false
	}
	t.Parallel()
	output := command(t, "docker", "exec", boot(t, name).name, binary, "-test.v", "-test.timeout=4m", "-test.run=^"+t.Name()+"$")
	if !strings.Contains(output, "--- PASS: "+t.Name()) {
		t.Fatalf("the test did not run in the node:\n%s", output)
	}
	t.Log(output)
	return true
}

// boot returns a running node. Tests that give the same name share one.
func boot(t *testing.T, name string) node {
	t.Helper()
	lab.mu.Lock()
	defer lab.mu.Unlock()
	if lab.nodes == nil {
		setUpLab(t)
	}
	if n, ok := lab.nodes[name]; ok {
		return n
	}
	address := lab.subnet.Addr().As4()
	address[3] = byte(10 + len(lab.nodes))
	n := node{lab.network + "-" + name, netip.AddrFrom4(address)}
	command(t, "docker", "create", "--name", n.name, "--hostname", name, "--label", "muster.test=1",
		"--network", lab.network, "--ip", n.address.String(), "--dns", "127.0.0.1", "--sysctl", "net.ipv6.conf.default.disable_ipv6=0",
		"--cgroupns", "private", "--cap-add", "SYS_ADMIN", "--cap-add", "NET_ADMIN", "--security-opt", "seccomp=unconfined",
		"--tmpfs", "/run:exec", "--tmpfs", "/run/lock", "--volume", "/var/lib/docker",
		"--stop-signal", "SIGRTMIN+3", "--memory", "1g", "--pids-limit", "1024", "muster-lab-node")
	lab.nodes[name] = n
	command(t, "docker", "cp", filepath.Join(lab.dir, "cloud"), n.name+":/var/lib/")
	command(t, "docker", "cp", filepath.Join(lab.dir, "binary"), n.name+":"+binary)
	command(t, "docker", "start", n.name)
	n.awaitBoot(t)
	return n
}

func (n node) awaitBoot(t *testing.T) {
	t.Helper()
	n.sh(t, `until systemctl is-system-running 2>&1 | grep -Eq 'running|degraded'; do sleep 0.2; done`)
}

func setUpLab(t *testing.T) {
	t.Helper()
	if lab.dir == "" {
		dir, err := os.MkdirTemp("", "muster-realtest")
		must(t, err)
		lab.dir = dir
	}
	command(t, "env", "CGO_ENABLED=0", "go", "test", "-c", "-tags", "real", "-o", filepath.Join(lab.dir, "binary"), ".")
	seed := filepath.Join(lab.dir, "cloud/seed/nocloud")
	put(t, seed+"/meta-data", "instance-id: realtest\n")
	put(t, seed+"/user-data", "#cloud-config\nmanage_etc_hosts: true\nssh_genkeytypes: [ed25519]\n")

	// Docker would accept a range that the machine already routes, and then hide that route.
	routes, err := netlink.RouteList(nil, netlink.FAMILY_V4)
	must(t, err)
next:
	for third := byte(20); third < 29; third++ {
		subnet := netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 213, third, 0}), 24)
		for _, route := range routes {
			if routed, err := netip.ParsePrefix(route.Dst.String()); err == nil && routed.Bits() > 0 && routed.Overlaps(subnet) {
				continue next
			}
		}
		name := fmt.Sprint("muster-realtest-", os.Getpid())
		command(t, "docker", "network", "create", "--internal", "--label", "muster.test=1", "--subnet", subnet.String(), name)
		lab.network, lab.subnet, lab.nodes = name, subnet, map[string]node{}
		return
	}
	t.Fatal("the machine routes all of 10.213.20.0 to 10.213.28.255")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// feed keeps all that a watch reports.
type feed[T any] struct {
	mu  sync.Mutex
	all []T
}

// follow runs a watch until the test ends.
func follow[T any](t *testing.T, watch func(context.Context, func(T))) *feed[T] {
	f := new(feed[T])
	var running sync.WaitGroup
	running.Go(func() {
		watch(t.Context(), func(value T) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.all = append(f.all, value)
		})
	})
	t.Cleanup(func() {
		running.Wait()
		if t.Failed() {
			t.Logf("the watch reported: %+v", f.all)
		}
	})
	return f
}

// until returns all reports so far, once the newest is as wanted.
func (f *feed[T]) until(t *testing.T, what string, wanted func(T) bool) (all []T) {
	t.Helper()
	eventually(t, what, func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		all = f.all
		return len(all) > 0 && wanted(all[len(all)-1])
	})
	return all
}
