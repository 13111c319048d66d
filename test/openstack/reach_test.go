//go:build real

package openstack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/test/harness"
)

// operators is the range that the cluster's ingress names. Of this machine's two addresses it has publicHostAddress alone.
const operators = "10.213.252.0/23"

// The lists below are written out from the documentation, so that a change in the product's rules cannot change them too.

// everyPort has each port that a release has opened by default, both ends of each range, and the example's own.
var everyPort = strings.Fields(`ping 22/tcp 53/tcp 53/udp 80/tcp 111/tcp 443/tcp 1936/tcp 2222/tcp 2224/tcp 2379/tcp 2380/tcp
	3260/tcp 4001/tcp 4789/udp 5404/udp 5405/udp 6443/tcp 7846/tcp 7846/udp 8053/tcp 8053/udp 8080/tcp 9090/tcp 10250/tcp
	10255/tcp 10255/udp 24007/tcp 24008/tcp 24010/tcp 24224/tcp 24224/udp 30000/tcp 32767/tcp 49152/tcp 49251/tcp 49500/tcp`)

const (
	outside = "stranger operator"
	// peers run pods or the control plane.
	peers = "bootstrap master infra worker gluster"
	roles = peers + " store proxy"
)

// openings lists all that may be reached. "balancer" is the load balancer.
var openings = []struct{ from, to, ports string }{
	{outside + " " + roles, "bootstrap master proxy balancer", "6443/tcp"},
	{outside + " " + roles, "infra", "80/tcp 443/tcp"},
	{"operator", roles, "ping 22/tcp"},
	{"operator", "infra", "8080/tcp"},
	{peers, peers, strings.Join(everyPort, " ")},
	{roles, roles, "ping 7846/tcp 7846/udp"},
	{roles, "bootstrap master balancer", "49500/tcp"},
	{roles, "master", "2224/tcp 2379/tcp 2380/tcp 4001/tcp 5404/udp 5405/udp 8053/tcp 8053/udp 9090/tcp 24224/tcp 24224/udp"},
	{roles, "master infra worker gluster", "53/tcp 53/udp 10250/tcp 10255/tcp 30000/tcp 32767/tcp"},
	{roles, "infra", "1936/tcp 8080/tcp"},
	{roles, "gluster", "111/tcp 2222/tcp 3260/tcp 24007/tcp 24008/tcp 24010/tcp 49152/tcp 49251/tcp"},
	{roles, "proxy", "443/tcp"},
	{"master", "store", "2379/tcp"},
}

func shouldBeOpen(from, to, port string) bool {
	has := func(list, word string) bool { return slices.Contains(strings.Fields(list), word) }
	for _, o := range openings {
		if has(o.from, from) && has(o.to, to) && has(o.ports, port) {
			return true
		}
	}
	return false
}

// prober connects from one address.
type prober struct {
	role, address string
	// run runs testdata/reach.py there.
	run func(args ...string) harness.Result
}

// checkPorts puts a listener on every port of every node, and connects to them from outside and from a node of each role.
func (l *lab) checkPorts(nodes map[string]guest) {
	script, err := os.ReadFile("testdata/reach.py")
	if err != nil {
		l.T.Fatal(err)
	}
	fixed, floating := map[string]string{}, map[string]string{}
	inside := map[string]prober{}
	for suffix, node := range nodes {
		role, _, _ := strings.Cut(suffix, "-")
		address := l.cloud.port(node.name).FixedIPs[0].Address
		fixed[address], floating[node.address] = role, role
		inside[suffix] = prober{role, address, func(args ...string) harness.Result {
			return node.try("python3 /run/reach.py " + strings.Join(args, " "))
		}}
		// The agent makes way, since its gossip would not answer a probe. sshd and the kernel answer for themselves.
		listened := slices.DeleteFunc(slices.Clone(everyPort), func(port string) bool { return port == "ping" || port == "22/tcp" })
		node.run("cat >/run/reach.py <<'END'\n" + string(script) + "END\nsystemctl stop muster-agent\n" +
			"systemd-run --quiet python3 /run/reach.py listen " + strings.Join(listened, " "))
	}
	for suffix, p := range inside {
		l.Eventually(suffix+" listens on every port", p.reachesItself)
	}

	fixedBalancer, floatingBalancer := l.cloud.balancer(l.name + "-api-lb")
	var checks []func() (wrong []string, err error)
	add := func(p prober, targets map[string]string, balancer string) {
		checks = append(checks,
			func() ([]string, error) { return p.compare(targets, everyPort) },
			func() ([]string, error) {
				return p.compare(map[string]string{balancer: "balancer"}, []string{"6443/tcp", "49500/tcp"})
			})
	}
	add(prober{"operator", publicHostAddress, l.probeFromHost}, floating, floatingBalancer)
	stranger := prober{"stranger", hostAddress, l.probeFromHost}
	add(stranger, floating, floatingBalancer)
	for role := range strings.FieldsSeq(roles) {
		others := maps.Clone(fixed)
		delete(others, inside[role+"-0"].address)
		add(inside[role+"-0"], others, fixedBalancer)
	}
	l.awaitChecks(checks)

	// The check can fail: it finds a port that someone opens as the first release did.
	l.cloud.openToAll("master", 4001)
	l.Eventually("the check finds the port on all three masters", func() error {
		wrong, err := stranger.compare(floating, []string{"4001/tcp"})
		if len(wrong) != 3 {
			return errors.Join(err, fmt.Errorf("it finds %q", wrong))
		}
		return err
	})
}

// awaitChecks runs them all at once. A busy machine can lose an answer, so a check that missed one runs again, but a port that
// answers and should not fails the test at once.
func (l *lab) awaitChecks(checks []func() (wrong []string, err error)) {
	l.Eventually("every port that should be open has answered", func() error {
		var running sync.WaitGroup
		wrong, errs := make([][]string, len(checks)), make([]error, len(checks))
		for i, check := range checks {
			running.Go(func() { wrong[i], errs[i] = check() })
		}
		running.Wait()
		if open := slices.Concat(wrong...); len(open) > 0 {
			l.T.Fatalf("these should be closed:\n%s", strings.Join(open, "\n"))
		}
		var again []func() ([]string, error)
		for i, err := range errs {
			if err != nil {
				again = append(again, checks[i])
			}
		}
		checks = again
		return errors.Join(errs...)
	})
}

func (l *lab) probeFromHost(args ...string) harness.Result {
	ctx, cancel := context.WithTimeout(l.T.Context(), l.Patience)
	defer cancel()
	return harness.Capture(exec.CommandContext(ctx, "python3", append([]string{"testdata/reach.py"}, args...)...))
}

// probe returns a line "ADDRESS PORT" for each port that answered.
func (p prober) probe(addresses, ports []string) ([]string, error) {
	result := p.run(append([]string{"probe", p.address, strings.Join(addresses, ",")}, ports...)...)
	return strings.Split(strings.TrimSpace(result.Stdout), "\n"), result.Err()
}

func (p prober) reachesItself() error {
	answers, err := p.probe([]string{p.address}, everyPort)
	if err == nil && len(answers) != len(everyPort) {
		return fmt.Errorf("only these answered: %q", answers)
	}
	return err
}

// compare probes the targets, which are roles by address. It returns what is open and should not be, and an error for the reverse.
func (p prober) compare(targets map[string]string, ports []string) (wrong []string, err error) {
	answers, err := p.probe(slices.Collect(maps.Keys(targets)), ports)
	for address, role := range targets {
		for _, port := range ports {
			path := fmt.Sprintf("%s on %s (%s) from %s", port, role, address, p.role)
			open, want := slices.Contains(answers, address+" "+port), shouldBeOpen(p.role, role, port)
			if open && !want {
				wrong = append(wrong, path)
			} else if want && !open {
				err = errors.Join(err, errors.New(path+" did not answer"))
			}
		}
	}
	return wrong, err
}
