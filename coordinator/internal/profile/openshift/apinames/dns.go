package apinames

import (
	"bytes"
	"fmt"
)

const (
	etcdPeerPort = 2380
	srvPriority  = 0
	srvWeight    = 10
	ttlSeconds   = 60
)

func (t Table) srvName() string { return "_etcd-server-ssl._tcp." + t.cluster + "." + t.domain }

// srvTarget is the later form of the name. Discovery makes a member of each record, so there is one for each master.
func (t Table) srvTarget(member etcdMember) string { return t.etcdNames(member.index)[1] }

// Zone returns the names as a zone file's records, to $INCLUDE in the domain's zone, which has the SOA and NS records.
func (t Table) Zone() []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "; The names of the cluster %s, written by muster. $INCLUDE this file in the zone of %s.\n", t.cluster, t.domain)
	for _, entry := range t.Shared().Hosts {
		kind := "A"
		if entry.Address.Is6() {
			kind = "AAAA"
		}
		for _, name := range entry.Names {
			fmt.Fprintf(&out, "%s. %d IN %s %s\n", name, ttlSeconds, kind, entry.Address)
		}
	}
	for _, member := range t.etcd {
		fmt.Fprintf(&out, "%s. %d IN SRV %d %d %d %s.\n", t.srvName(), ttlSeconds, srvPriority, srvWeight, etcdPeerPort, t.srvTarget(member))
	}
	return out.Bytes()
}

// Dnsmasq returns the names as a dnsmasq config.
func (t Table) Dnsmasq() []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "# The names of the cluster %s, written by muster.\n", t.cluster)
	for _, entry := range t.Shared().Hosts {
		for _, name := range entry.Names {
			fmt.Fprintf(&out, "host-record=%s,%s,%d\n", name, entry.Address, ttlSeconds)
		}
	}
	for _, member := range t.etcd {
		fmt.Fprintf(&out, "srv-host=%s,%s,%d,%d,%d\n", t.srvName(), t.srvTarget(member), etcdPeerPort, srvPriority, srvWeight)
	}
	return out.Bytes()
}
