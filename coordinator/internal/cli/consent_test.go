package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/provider/openstack/fakecloud"
)

func (s *cloudSite) writeWorkers(count int, cloudKeys string) string {
	s.write("cluster.yaml", fmt.Sprintf(`{apiVersion: muster/v1, name: c, coordinator: {address: "127.%d.51.1"},
	  provider: {openstack: {cloud: %s, createSecurityGroups: false, %s}},
	  networks: [{name: nodes, cidr: 10.213.43.0/24, create: true}], defaults: {image: blank, flavor: m1.tiny},
	  roles: [{name: w, count: %d}]}`, 96+os.Getpid()%30, fakecloud.Entry, cloudKeys, count))
	return filepath.Join(s.dir, "cluster.yaml")
}

func (s *cloudSite) expectCount(collection string, want int) {
	s.t.Helper()
	if got := len(s.cloud.Objects(collection)[collection]); got != want {
		s.t.Fatalf("the cloud has %d %s, want %d", got, collection, want)
	}
}

func TestYesLosesNoAddress(t *testing.T) {
	s := newCloudSite(t)
	s.run("apply", "-f", s.writeWorkers(2, "externalNetwork: public"), "--yes", "--no-wait")
	for _, command := range [][]string{{"scale", "w", "1"}, {"remove", "c-w-1"}} {
		_, err := s.try(append(command, "--yes", "--no-wait")...)
		if err == nil || !strings.Contains(err.Error(), "deletes or replaces floating-ip c-w-1: pass --allow-delete") {
			t.Fatalf("%s: got %v, want a refusal", command[0], err)
		}
	}
	if _, err := s.try("scale", "w", "1"); err == nil || !strings.HasSuffix(err.Error(), "pass --yes --allow-delete") {
		t.Fatalf("with no answer: got %v, want both flags", err)
	}
	if _, err := s.try("destroy"); err == nil || !strings.HasSuffix(err.Error(), "pass --yes") {
		t.Fatalf("destroy with no answer: got %v, want its one flag", err)
	}
	s.expectCount("floatingips", 2)
	s.run("scale", "w", "1", "--yes", "--allow-delete", "--no-wait")
	s.input = "c\n"
	s.run("remove", "c-w-0", "--no-wait")
	s.expectCount("floatingips", 0)
}

func TestABalancerInErrorHoldsUpNoOtherChange(t *testing.T) {
	s := newCloudSite(t)
	file := func(count int) string { return s.writeWorkers(count, "loadBalancer: {}") }
	balancer := func() fakecloud.Object { return s.cloud.Objects("loadbalancers")["loadbalancers"][0] }
	s.run("apply", "-f", file(0), "--yes", "--no-wait")
	failed := balancer()
	s.cloud.Set(fmt.Sprint(failed["id"]), "provisioning_status", "ERROR")

	s.run("apply", "-f", file(1), "--yes", "--no-wait")
	s.input = "y\n"
	s.run("apply", "-f", file(2), "--no-wait")
	if out := s.run("scale", "w", "3", "--yes", "--allow-delete", "--no-wait"); !strings.Contains(out, "is in ERROR") {
		t.Errorf("scale does not tell of the load balancer:\n%s", out)
	}
	s.expectCount("servers", 3)
	if balancer()["id"] != failed["id"] {
		t.Fatal("the load balancer was replaced")
	}

	s.run("apply", "-f", file(3), "--yes", "--allow-delete", "--no-wait")
	if now := balancer(); now["id"] == failed["id"] || now["vip_address"] != failed["vip_address"] {
		t.Errorf("got %v, want a new load balancer at %s", now, failed["vip_address"])
	}
}
