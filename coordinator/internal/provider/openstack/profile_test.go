package openstack_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/provider/openstack"
	"github.com/muster/muster/coordinator/internal/provider/openstack/firewall"
	"github.com/muster/muster/internal/cluster"
)

const dockerStorage = "openshift_docker_storage"

func TestOnlyOpenShiftsVolumesAreTaggedAsItsOwn(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]string{"sshUser: ops": "", "kind: worker": dockerStorage, "hostType: etcd": dockerStorage} {
		s := openFake(t)
		s.cluster(strings.Replace(oneNode, "count: 1", "count: 1, "+keys, 1)).Apply(t)
		s.expect(s.named("cinder/volumes/detail", node+"-data"), "metadata.purpose", want)
	}
}

// Earlier releases tagged every volume.
func TestAPlainVolumeWithOpenShiftsTagIsKept(t *testing.T) {
	t.Parallel()
	s := openFake(t)
	c := s.cluster(oneNode)
	volume := c.Apply(t).Server(node).VolumeID
	s.call("POST", "cinder/volumes/"+volume+"/metadata", `{"metadata": {"purpose": %q}}`, dockerStorage)
	same(t, "the volume", volume, c.Settled(t).Server(node).VolumeID)

	c.Spec.Roles[0].Volume.Size, c.Spec.Roles[0].Flavor.Name = 2, "m1.small"
	server := change(t, c, "update volume "+node, "replace server "+node+"!").Server(node).ServerID
	s.expect(s.get("cinder/volumes/"+volume), "size", "2", "attachments.server_id", server, "metadata.purpose", dockerStorage)
}

func TestAProfileThatAddsNothingLeavesNoTraceOfOpenShift(t *testing.T) {
	t.Parallel()
	s := openFake(t)
	c := s.cluster(strings.Replace(oneNode, "count: 1", "count: 1, kind: master, ports: [8080]", 1))
	c.Provider = openstack.NewWith(*c.Spec.Provider.OpenStack, func(*cluster.Spec) openstack.Design {
		return openstack.Design{Rules: func(*firewall.Book) {}, Metadata: func(cluster.Node) map[string]string { return nil }}
	}, s.options)
	c.Apply(t)
	c.Settled(t)
	same(t, "the groups", []string{"default", "demo-common-secgrp", "demo-role-app-secgrp"},
		strings.Split(s.get("neutron/security-groups").text("name"), ","))
	s.expect(s.server(node), "metadata.host-type", "")
	s.expect(s.named("cinder/volumes/detail", node+"-data"), "metadata.purpose", "")
}
