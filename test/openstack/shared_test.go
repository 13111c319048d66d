//go:build real

package openstack

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/test/harness"
)

// sharedFile has two web nodes behind a load balancer and a virtual IP, and a node that only they may reach.
const sharedFile = `
provider: {openstack: {cloud: lab, externalNetwork: public}}
networks: [{name: nodes, cidr: 10.213.142.0/24, create: true, pool: {start: 10.213.142.10, end: 10.213.142.99}}]
loadBalancers:
  site: {role: web, ports: [{port: 80, memberPort: 8080}, 53/udp], floatingIP: true, provider: ovn, drainTime: 3s}
virtualIPs:
  front: {roles: [web], floatingIP: true}
defaults:
  flavor: m1.tiny
  DEFAULTS
  rollout: {minReady: 1s}
roles:
  - name: web
    count: 2
    ports: [{port: 8081, from: [db]}]
    files:
      - {path: /opt/serve.py, file: serve.py}
      - {path: /etc/edition, content: first, restart: [serve.service]}
      - {path: /etc/keepalived/keepalived.conf, templateFile: keepalived.conf}
    units: [{name: serve.service, file: serve.service}, {name: keepalived.service}]
    health: {tcp: "127.0.0.1:8080"}
  - name: db
    count: 1
    ports: [{port: 8081, from: [web]}]
    files: [{path: /opt/serve.py, file: serve.py}, {path: /etc/edition, content: first}]
    units: [{name: serve.service, file: serve.service}]
outputs:
  site: {template: "{{ .LoadBalancers.site.Address }} {{ .LoadBalancers.site.FloatingIP }}"}
  front: {template: "{{ .VirtualIPs.front.Address }} {{ .VirtualIPs.front.FloatingIP }}"}
`

// TestLongSharedAddresses is one story because booting the cluster is most of the cost.
func TestLongSharedAddresses(t *testing.T) {
	t.Parallel()
	l, defaults := startContainers(t)
	if err := os.CopyFS(l.Dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	file := l.file(harness.ReplaceEach(t, sharedFile, "DEFAULTS", strings.Join(defaults, "\n  ")))
	l.Apply(file)
	l.PlanIsEmpty()

	t.Log("the outputs have the cloud's addresses")
	site, sitePublic := l.cloud.balancer(l.name + "-site-lb")
	front, _, _ := strings.Cut(l.Run("output", "front"), " ")
	frontPublic := l.cloud.floatingIP(l.cloud.portNamed(l.name + "-front-vip").ID)
	for name, want := range map[string]string{"site": site + " " + sitePublic, "front": front + " " + frontPublic} {
		if got := strings.TrimSpace(l.Run("output", name)); got != want {
			t.Fatalf("the output %s is %q, want %q", name, got, want)
		}
	}

	t.Log("the load balancer shares TCP and UDP between the nodes")
	l.awaitBoth("TCP", func() (string, error) { return fetch(sitePublic + ":80") })
	l.awaitBoth("UDP", func() (string, error) { return askUDP(sitePublic + ":53") })

	t.Log("a port is open to the role that it names alone")
	l.checkSources()

	t.Log("keepalived moves the virtual IP")
	l.checkFailover(front, frontPublic)

	t.Log("an address is allowed in place")
	file = l.checkAllowedAddress(file)

	t.Log("no request fails while the nodes restart their service, and then get new servers")
	before := []string{l.cloud.server(l.node("web-0")).ID, l.cloud.server(l.node("web-1")).ID}
	stop := keepRequesting(sitePublic + ":80")
	file = harness.ReplaceEach(t, file, "content: first, restart", "content: second, restart")
	l.Apply(file)
	l.Run("replace", l.node("web-0"), l.node("web-1"), "--yes")
	l.awaitBoth("TCP", func() (string, error) { return fetch(sitePublic + ":80") })
	answers, failures := stop()
	t.Logf("the answers: %v", answers)
	if len(failures) > 0 {
		t.Errorf("%d requests failed: %q\n%s", len(failures), failures[:min(len(failures), 10)], l.Run("events"))
	}
	for i, old := range before {
		name := l.node(fmt.Sprint("web-", i))
		if l.cloud.server(name).ID == old || answers[name+" first"] == 0 || answers[name+" second"] == 0 {
			t.Errorf("%s kept its server, or did not answer in both editions", name)
		}
	}
	l.PlanIsEmpty()
	l.destroyLeavesNothing()
}

// fetch makes one request on a connection of its own, and returns the node's name and its edition.
func fetch(address string) (string, error) {
	client := http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + address + "/")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func askUDP(address string) (string, error) {
	conn, err := net.Dial("udp", address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(2 * time.Second)); err != nil {
		return "", err
	}
	if _, err := conn.Write([]byte("?")); err != nil {
		return "", err
	}
	answer := make([]byte, 256)
	n, err := conn.Read(answer)
	return string(answer[:n]), err
}

// awaitBoth waits until both web nodes have answered.
func (l *lab) awaitBoth(what string, ask func() (string, error)) {
	l.T.Helper()
	heard := map[string]bool{}
	l.Eventually("both nodes to answer over "+what, func() error {
		answer, err := ask()
		if err != nil {
			return err
		}
		name, _, _ := strings.Cut(answer, " ")
		heard[name] = true
		if !heard[l.node("web-0")] || !heard[l.node("web-1")] {
			return fmt.Errorf("only %v have", slices.Collect(maps.Keys(heard)))
		}
		return nil
	})
}

// keepRequesting has several requests under way at all times, since the service holds each for a moment.
func keepRequesting(address string) (stop func() (answers map[string]int, failures []string)) {
	ctx, cancel := context.WithCancel(context.Background())
	var mu sync.Mutex
	var clients sync.WaitGroup
	var failures []string
	answers := map[string]int{}
	for range 3 {
		clients.Go(func() {
			for ctx.Err() == nil {
				answer, err := fetch(address)
				mu.Lock()
				if err != nil {
					failures = append(failures, time.Now().Format(time.TimeOnly)+" "+err.Error())
				} else {
					answers[answer]++
				}
				enough := len(failures) >= 100
				mu.Unlock()
				if enough {
					return
				}
			}
		})
	}
	return func() (map[string]int, []string) {
		cancel()
		clients.Wait()
		return answers, failures
	}
}

// reaches reports whether a node gets an answer. options are curl's.
func (g guest) reaches(address string, options ...string) bool {
	return g.try("curl --silent --connect-timeout 4 --max-time 20 "+strings.Join(options, " ")+" http://"+address+"/").Code == 0
}

func (l *lab) fixedAddress(suffix string) string {
	return l.cloud.server(l.node(suffix)).Addresses[l.name+"-net"][0].Addr
}

// checkSources goes by the same listeners for what is open and what is not.
func (l *lab) checkSources() {
	web, db := l.container("web-0"), l.container("db-0")
	toWeb, toDB := l.fixedAddress("web-1")+":8081", l.fixedAddress("db-0")+":8081"
	l.Eventually("each role to reach the other", func() error {
		if !web.reaches(toDB) || !db.reaches(toWeb) {
			return fmt.Errorf("%s or %s does not answer", toDB, toWeb)
		}
		return nil
	})
	if web.reaches(toWeb) {
		l.T.Error("one web node reaches the port of another that is open to db alone")
	}
	if _, err := db.greeting("8081", 3*time.Second); err == nil {
		l.T.Error("the port of db that is open to web alone can be reached from outside")
	}
}

// checkFailover relies on VRRP too: without it, both nodes would hold the address.
func (l *lab) checkFailover(address, public string) {
	nodes := []guest{l.container("web-0"), l.container("web-1")}
	awaitHolder := func(holder, other guest) {
		l.Eventually(holder.name+" alone to hold the virtual IP", func() error {
			listed := other.try("ip -4 -oneline address")
			if listed.Code != 0 {
				return fmt.Errorf("ssh to %s ended with %d: %s", other.name, listed.Code, listed.Stderr)
			}
			if strings.Contains(listed.Stdout, " "+address+"/") {
				return fmt.Errorf("%s has it", other.name)
			}
			answer, err := fetch(public + ":8080")
			if err == nil && answer != holder.name+" first" {
				return fmt.Errorf("the answer is %q", answer)
			}
			return err
		})
	}
	// A session can be lost while the address moves. Each loss is logged, since its cause is not known.
	setPriority := func(priority string) {
		l.Eventually("keepalived's priority to be "+priority, func() error {
			if set := nodes[0].try("echo " + priority + " >/run/priority"); set.Code != 0 {
				err := fmt.Errorf("ssh to %s ended with %d: %s", nodes[0].name, set.Code, set.Stderr)
				l.T.Log(err)
				return err
			}
			return nil
		})
	}
	awaitHolder(nodes[0], nodes[1])
	setPriority("-100")
	awaitHolder(nodes[1], nodes[0])
	setPriority("0")
	awaitHolder(nodes[0], nodes[1])
}

// checkAllowedAddress has db send from an address that Neutron never gave it, and returns the file that allows that.
func (l *lab) checkAllowedAddress(file string) string {
	const gateway, spare = "10.213.142.1", "10.213.142.250" // the second is outside the network's pool
	db, target := l.container("db-0"), l.fixedAddress("web-0")+":8080"
	db.run("ip address add " + spare + "/32 dev $(ip -oneline route get " + gateway + " | cut -d ' ' -f 3)")
	if !db.reaches(target) || db.reaches(target, "--interface", spare) {
		l.T.Errorf("db should reach %s from its own address, and not from %s", target, spare)
	}
	server := l.cloud.server(db.name).ID
	file = harness.ReplaceEach(l.T, file, "  - name: db\n", "  - name: db\n    allowedAddresses: ["+spare+"]\n")
	l.Apply(file)
	l.Eventually("db to send from "+spare, func() error {
		if !db.reaches(target, "--interface", spare) {
			return fmt.Errorf("%s does not answer", target)
		}
		return nil
	})
	if l.cloud.server(db.name).ID != server {
		l.T.Error("db has a new server")
	}
	return file
}

func (c *cloud) portNamed(name string) resource {
	c.t.Helper()
	var reply struct{ Ports []resource }
	if err := c.get(c.neutron, &reply, "ports?name="+name); err != nil || len(reply.Ports) != 1 {
		c.t.Fatalf("the ports named %s are %+v, %v; want one", name, reply.Ports, err)
	}
	return reply.Ports[0]
}
