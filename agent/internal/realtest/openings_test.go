//go:build real

package realtest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/agent/internal/firewall"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/wire"
)

func watchTables(ctx context.Context, in step.Input, input *json.Decoder) error {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() { firewall.Step().Watch(ctx, in, func([]wire.UnitReport) {}) })
	for input.More() {
		var table wire.HostsTable
		if err := input.Decode(&table); err != nil {
			return err
		}
		in.Hosts.Set(table, nil)
	}
	return nil
}

// callers is a network namespace inside the node, with an address for each caller. So the node's firewall is the only one on the way.
// Its probe prints what each caller reaches.
const callers = `
cat >/usr/local/bin/answer <<'END'
import select, socket
held = [socket.create_server(("::", port), family=socket.AF_INET6, dualstack_ipv6=True, backlog=4096) for port in (5432, 6000, 7000)]
raw = [socket.socket(family, socket.SOCK_RAW, 112) for family in (socket.AF_INET, socket.AF_INET6)]
while True:
    for s in select.select(raw, [], [])[0]:
        s.sendto(b"!", s.recvfrom(99)[1])
END
cat >/usr/local/bin/probe <<'END'
import socket
from concurrent.futures import ThreadPoolExecutor
def reaches(caller, what):
    six = caller == "six"
    own = "fd00:213::2" if six else "10.213.29." + {"web": "2", "db": "3", "office": "9", "other": "4"}[caller]
    kind = (socket.SOCK_RAW, 112) if what == "vrrp" else ()
    with socket.socket(socket.AF_INET6 if six else socket.AF_INET, *kind) as s:
        s.settimeout(0.5)
        s.bind((own, 0))
        try:
            s.connect(("fd00:213::1" if six else "10.213.29.1", 0 if kind else int(what)))
            if kind:
                s.send(b"?")
                s.recv(99)
        except OSError:
            return None
    return caller + ":" + what
pairs = [(caller, what) for caller in ("web", "six", "db", "office", "other") for what in ("5432", "6000", "7000", "vrrp")]
print(*filter(None, ThreadPoolExecutor(len(pairs)).map(lambda pair: reaches(*pair), pairs)))
END
ip netns add callers
ip link add near type veth peer name far netns callers
ip address add 10.213.29.1/24 dev near; ip address add fd00:213::1/64 dev near nodad; ip link set near up
for host in 2 3 4 9; do ip -n callers address add 10.213.29.$host/24 dev far; done
ip -n callers address add fd00:213::2/64 dev far nodad; ip -n callers link set far up
# A tracked exchange would outlive its rule, and VRRP has no port to tell a new one by.
nft 'add table inet untracked; add chain inet untracked in { type filter hook prerouting priority raw; }
	add rule inet untracked in meta l4proto 112 notrack'
systemd-run --quiet python3 /usr/local/bin/answer`

func (n node) admits(t *testing.T, when, want string) {
	t.Helper()
	got := ""
	defer func() { expect(t, when, got, want) }()
	eventually(t, "the callers reach the right ports "+when, func() bool {
		got = n.sh(t, "nsenter --net=/run/netns/callers python3 /usr/local/bin/probe")
		return got == want
	})
}

// hostsWith gives the role web some addresses among 5,000 others. The role db has one, and is in no hosts file.
func hostsWith(web ...string) wire.HostsTable {
	table := wire.HostsTable{Domain: "test", Roles: []string{"web", "db"}}
	for i := range 5000 {
		web = append(web, fmt.Sprintf("10.213.%d.%d", 200+i/250, 1+i%250))
	}
	for i, address := range web {
		table.Rows = append(table.Rows, wire.HostsRow{Name: fmt.Sprint("web-", i), Addresses: []netip.Addr{netip.MustParseAddr(address)}})
	}
	table = table.WithUnlisted([]wire.HostsRow{{Name: "db-0", Role: 1, Addresses: []netip.Addr{netip.MustParseAddr("10.213.29.3")}}})
	table.ID = table.Digest()
	return table
}

func TestRealOpenings(t *testing.T) {
	t.Parallel()
	n := boot(t, "openings")
	n.sh(t, callers)
	if t.Run("nftables", func(t *testing.T) { withOpenings(t, n, true, "muster") }) {
		// These are in the running configuration alone, and the reload that new sets take would undo them.
		n.sh(t, `systemctl enable --now firewalld
			firewall-cmd --permanent --new-ipset=admins --type=hash:ip; firewall-cmd --reload; firewall-cmd --ipset=admins --add-entry=10.213.29.77
			firewall-cmd --add-port=9000/tcp; firewall-cmd --remove-service=ssh
			firewall-cmd --add-rich-rule='rule port port=9001 protocol=tcp accept'`)
		t.Run("firewalld", func(t *testing.T) { withOpenings(t, n, false, "firewalld") })
	}
}

func withOpenings(t *testing.T, n node, block bool, table string) {
	o := order{assignment(t, block, "7000"), hostsWith("10.213.29.2", "fd00:213::2")}
	o.Assignment.Networks = []wire.Network{
		{Name: "near", CIDR: netip.MustParsePrefix("10.213.29.0/24")}, {Name: "six", CIDR: netip.MustParsePrefix("fd00:213::/64")},
	}
	must(t, json.Unmarshal([]byte(`[
		{"port": "5432/tcp", "roles": ["web"], "ranges": ["10.213.29.8/29"]},
		{"port": "all", "roles": ["db"]},
		{"port": "vrrp", "roles": ["web"]},
		{"port": "9899/sctp", "ranges": ["0.0.0.0/0", "::/0"]}]`), &o.Assignment.Openings))
	const db = "db:5432 db:6000 db:7000 db:vrrp"
	if !block {
		said, err := n.tryOut(t, o)
		for _, loss := range []string{"drop public ports: 9000/tcp", "start public services: ssh", "9001", "drop admins entries: 10.213.29.77"} {
			if err == nil || !strings.Contains(said, loss) {
				t.Errorf("got %v and %q, want a refusal to reload that has %q", err, said, loss)
			}
		}
		n.sh(t, "firewall-cmd --runtime-to-permanent")
	}
	expect(t, "note", n.carryOut(t, o), "")
	n.admits(t, "at first", "web:5432 web:7000 web:vrrp six:5432 six:7000 six:vrrp "+db+" office:5432 office:7000 other:7000")
	if !block {
		expect(t, "the running zone", n.sh(t, "firewall-cmd --list-all | grep -Eo 'ssh|900[01]' | xargs"), "9000 9001")
	}
	if rules := strings.Count(n.sh(t, "nft --terse list table inet "+table), "@muster"); rules != 6 {
		t.Errorf("%d rules name a set, want one for each entry, role and IP version", rules)
	}

	// The watch alone follows a node that goes, and one that comes.
	watch := exec.CommandContext(t.Context(), "docker", "exec", "--interactive", n.name, binary, "firewall")
	input, err := watch.StdinPipe()
	must(t, err)
	must(t, watch.Start())
	must(t, json.NewEncoder(input).Encode(o))
	o.Hosts = hostsWith("10.213.29.4")
	must(t, json.NewEncoder(input).Encode(o.Hosts))
	const moved = "web:7000 six:7000 " + db + " office:5432 office:7000 other:5432 other:7000 other:vrrp"
	n.admits(t, "once the role has moved", moved)
	must(t, input.Close())
	must(t, watch.Wait())

	// This is what a boot loads.
	if block {
		n.sh(t, "nft delete table inet muster; systemctl restart muster-firewall")
	} else {
		n.sh(t, "systemctl restart firewalld")
	}
	n.admits(t, "from the stored rules", moved)

	n.sh(t, `nft 'add table inet theirs; add chain inet theirs in { type filter hook input priority 0; }
		add rule inet theirs in ip saddr 10.213.29.4 drop; add rule inet theirs in tcp dport 6000 drop'`)
	o.Assignment.Openings = o.Assignment.Openings[2:3]
	expect(t, "warning", n.carryOut(t, o), "the nftables table inet theirs drops vrrp from the role web")
	n.admits(t, "with fewer entries", "web:7000 six:7000 db:7000 office:7000")
	n.sh(t, "nft delete table inet theirs")

	o.Assignment.Openings = nil
	expect(t, "note", n.carryOut(t, o), "")
	n.admits(t, "with none", "web:7000 six:7000 db:7000 office:7000 other:7000")
	expect(t, "what is left", n.sh(t, "grep -rl 'muster[46]_' /etc/muster /etc/firewalld --exclude='*.old' || find /etc/firewalld -name 'muster*.xml'"), "")
}
