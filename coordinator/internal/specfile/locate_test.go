package specfile_test

import (
	"testing"

	"github.com/muster/muster/coordinator/internal/specfile"
	"github.com/muster/muster/internal/cluster"
)

func TestTheDaemonsFindingsGetTheirLines(t *testing.T) {
	const file = `apiVersion: muster/v1
name: demo
coordinator: {address: 127.0.0.1}
provider: {openstack: {}}
networks: [{name: lab, cidr: 10.213.46.0/24}]
defaults: {image: blnk, count: 1}
roles:
  - {name: a, flavor: m1.tiny}
  - {name: b, flavor: m1.tin}
`
	_, places, err := specfile.LoadAll(cluster.Inputs{
		Files: []cluster.Input{
			{Name: "c.yaml", Data: []byte(file)},
			{Name: "prod.yaml", Data: []byte("roles:\n  - {name: b, keyName: opps}")},
		},
		Overrides: []string{"roles.a.flavor=m1.hug"},
	})
	if err != nil {
		t.Fatal(err)
	}
	refusal := &cluster.Error{Problems: []cluster.Problem{
		{Message: "no room"},
		{Path: "roles[0].image", Message: "no image"},
		{Path: "roles[1].image", Message: "no image"},
		{Path: "roles[1].flavor", Message: "no flavor"},
		{Path: "roles[0].flavor", Message: "no flavor"},
		{Path: "roles[1].keyName", Message: "no key"},
	}}
	const want = "c.yaml:6: defaults.image: no image\nc.yaml:9: roles[1].flavor: no flavor\n" +
		"prod.yaml:2: roles[0].keyName: no key\n--set roles.a.flavor: no flavor\nno room"
	if got := specfile.Locate(places, refusal).Error(); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
