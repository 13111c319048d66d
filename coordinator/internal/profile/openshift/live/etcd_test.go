package live

import (
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

// etcdRoster takes nodes written as NAME:TRAIT,TRAIT. One whose name starts with m is a master, and any other an etcd host.
func etcdRoster(nodes string) (r []*roster.Node) {
	for _, written := range strings.Fields(nodes) {
		name, traits, _ := strings.Cut(written, ":")
		n := &roster.Node{Record: roster.Record{Name: name}}
		n.Role = &cluster.Role{RoleCloud: cluster.RoleCloud{HostType: "etcd"}}
		if name[0] == 'm' {
			n.Kind, n.Role = setting.Master, &cluster.Role{Kind: setting.Master}
		}
		n.Signed, n.Summary.Container.State = []byte{1}, wire.Absent
		for trait := range strings.SplitSeq(traits, ",") {
			switch trait {
			case "new":
				n.Summary.New = true
			case "late":
				n.Arrival = 1
			case "pending":
				n.Pending.Etcd = true
			case "data":
				n.Summary.EtcdData = wire.EtcdDataPresent
			case "empty":
				n.Summary.EtcdData = wire.EtcdDataAbsent
			case "unknown":
				n.Summary.Container.State = wire.Unknown
			default:
				n.Etcd = trait
			}
		}
		r = append(r, n)
	}
	return r
}

func membersOf(r []*roster.Node) string {
	var names []string
	for _, n := range etcdMembers(r) {
		names = append(names, n.Name)
	}
	return strings.Join(names, " ")
}

func TestEtcdMembers(t *testing.T) {
	for _, c := range []struct{ name, nodes, want string }{
		{"nothing is installed", "m0:new e0", ""},
		{"Docker does not answer", "m0:unknown e0", ""},
		{"the masters founded it", "m0 m1 m2:new", "m0 m1"},
		{"etcd hosts founded it", "m0 e0 e1", "e0 e1"},
		{"a first etcd host comes later", "m0 e0:late", "m0"},
		{"the only etcd host is replaced", "m0:empty e0:late,empty e1:assumed", "e1"},
		{"a master is scaled up by hand", "m0:assumed m1:late", "m0"},
		{"and then its member", "m0:assumed m1:late,data", "m0 m1"},
		{"the playbook has not ended", "m0:assumed m1:late,data,pending", "m0"},
		{"the node has yet to report its data", "m0:data m1:installed,empty", "m0 m1"},
		{"an earlier release added no member", "m0:data,assumed m1:empty,assumed", "m0"},
		{"an old agent does not look", "m0:data m1", "m0 m1"},
		{"the data is kept elsewhere", "m0:empty m1:empty", "m0 m1"},
		{"a master is marked as new", "m0:installed m1:installed,new", "m0"},
	} {
		if got := membersOf(etcdRoster(c.nodes)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestTheFoundersOutlastAChangeOfTheSpec(t *testing.T) {
	r := etcdRoster("m0 e0 e1")
	replaced := r[1]
	replaced.PerGeneration = roster.PerGeneration{Install: roster.Install{Arrival: nextArrival(r)}, Reports: roster.Reports{Signed: []byte{1}}}
	if got := membersOf(r); got != "e1" || replaced.Arrival != 1 {
		t.Errorf("the members are %q, and the new server's arrival is %d", got, replaced.Arrival)
	}
	if got := nextArrival(etcdRoster("m0:new e0")); got != 0 {
		t.Errorf("before the install, the next arrival is %d", got)
	}
}
