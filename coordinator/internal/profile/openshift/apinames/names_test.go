package apinames

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/miekg/dns"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

var (
	ip   = netip.MustParseAddr
	spec = &cluster.Spec{Name: "c", Domain: "test", ServiceNetwork: "api", Networks: []cluster.Network{{Name: "ctl"}, {Name: "api"}}}

	bootstrap = Member{Name: "b", Kind: setting.Bootstrap, Addresses: map[string]netip.Addr{"ctl": ip("10.213.1.9")}}
	master    = Member{Name: "m", Kind: setting.Master, EtcdIndex: 1, Service: true, Addresses: map[string]netip.Addr{"ctl": ip("10.213.1.2"), "api": ip("fd12::2")}}
	halfMade  = Member{Name: "half", Kind: setting.Master, Service: true, Addresses: map[string]netip.Addr{"ctl": ip("10.213.1.3")}}
)

func TestAPIAddresses(t *testing.T) {
	if got := Build(spec, []Member{master, bootstrap}, netip.Addr{}).API; !slices.Equal(got, []netip.Addr{ip("10.213.1.9"), ip("10.213.1.2")}) {
		t.Errorf("without a load balancer: %v", got)
	}
	if got := Build(spec, []Member{master, bootstrap}, ip("10.213.1.7")).API; !slices.Equal(got, []netip.Addr{ip("10.213.1.7")}) {
		t.Errorf("with one: %v", got)
	}
}

func TestWhoWaitsForAMissingMaster(t *testing.T) {
	table := Build(spec, []Member{master, halfMade}, netip.Addr{})
	if !slices.Equal(table.Shared().Awaited(setting.Master.Traits(false)), []string{"half"}) || table.Shared().Awaited(setting.Worker.Traits(false)) != nil || table.Shared().Awaited(setting.Traits{}) != nil {
		t.Errorf("got %+v", table)
	}
	if Build(spec, []Member{halfMade}, netip.Addr{}).Shared().Awaited(setting.Worker.Traits(false)) == nil {
		t.Error("a worker goes on with no address for the API")
	}
}

func TestZoneParses(t *testing.T) {
	parser := dns.NewZoneParser(strings.NewReader(string(Build(spec, []Member{master}, netip.Addr{}).Zone())), "", "")
	var got []string
	for record, ok := parser.Next(); ok; record, ok = parser.Next() {
		got = append(got, strings.Join(strings.Fields(record.String()), " "))
	}
	want := []string{
		"c-etcd-1.test. 60 IN AAAA fd12::2", "etcd-1.c.test. 60 IN AAAA fd12::2",
		"c-api.test. 60 IN A 10.213.1.2", "api.c.test. 60 IN A 10.213.1.2", "api-int.c.test. 60 IN A 10.213.1.2",
		"_etcd-server-ssl._tcp.c.test. 60 IN SRV 0 10 2380 etcd-1.c.test.",
	}
	if diff := cmp.Diff(want, got); diff != "" || parser.Err() != nil {
		t.Error(parser.Err(), diff)
	}
}
