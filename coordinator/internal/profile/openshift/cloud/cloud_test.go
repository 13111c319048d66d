package cloud

import (
	"fmt"
	"testing"

	"github.com/muster/muster/internal/cluster"
)

func TestGroupsAndQuorumsOfRoles(t *testing.T) {
	const head = "apiVersion: muster/v1\nname: c\nprovider: {process: {}}\nnetworks: [{name: ctl, cidr: 127.10.1.0/24}]\n" +
		"defaults: {count: 0}\nroles: "
	for roles, want := range map[string]string{
		"[{name: etcd, quorum: true}, {name: master, quorum: true}, {name: lb}]": "[]role/etcd []role/master [] ",
		"[{name: Etcd}, {name: lb}]":                            "[etcd]etcd [lb] ",
		"[{name: m, kind: master}, {name: db, quorum: true}]":   "[master node etcd]master []role/db ",
		"[{name: w, kind: worker}, {name: Etcd, quorum: true}]": "[node] [etcd]etcd ",
	} {
		spec, err := cluster.Parse("f", []byte(head+roles))
		if err != nil {
			t.Fatal(err)
		}
		design, got := Design(spec), ""
		for _, role := range spec.Roles {
			got += fmt.Sprintf("%v%s ", design.Roles[role.Name].Groups, design.Roles[role.Name].Quorum)
		}
		if got != want {
			t.Errorf("%s gives %q, want %q", roles, got, want)
		}
	}
}
