package cluster_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"math/big"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/muster/muster/internal/cluster"
)

func oneRole(keys string) string { return fileHead + "- {name: a, count: 1, " + keys + "}\n" }

func TestClusterMistakes(t *testing.T) {
	docker := edited(oneRole("image: x"), "process", "docker", "127.9", "10.9")
	runMistakes(t, []mistakeCase{
		{"no version", edited(smallFile, "apiVersion: muster/v1", ""), "apiVersion: is missing"},
		{"other version", edited(smallFile, "/v1", "/v2"), `f:1: apiVersion: this muster cannot read "muster/v2"`},
		{"no name", edited(smallFile, "name: demo", ""), "name: is missing"},
		{"name", edited(smallFile, "demo", "my_cluster"), `f:2: name: "my_cluster" cannot be part of a host name`},
		{"name with a newline", edited(smallFile, "demo", `"demo\n"`), "cannot be part of a host name"},
		{"environment", smallFile + "environment: '{{ x }}'", "f:7: environment: cannot use"},
		{"domain", smallFile + "domain: example.test.", "f:7: domain: "},
		{"no provider", edited(smallFile, "{process: {}}", "{}"), "f:3: provider: is empty"},
		{"two providers", edited(docker, "docker: {}", "docker: {}, process: {}"), "f:3: provider: docker and process are set; keep one"},
		{"no image", edited(docker, ", image: x", ""), "f:6: roles[0].image: is missing; with docker"},
		{"no address", edited(fullFile, "  address: 10.213.1.1\n", ""), "f:5: coordinator.address: is missing; with openstack"},
		{"URL as address", smallFile + "coordinator: {address: 'https://a.test'}", "no scheme"},
		{"port in address", smallFile + "coordinator: {address: 'a.test:70000'}", "a port from 1 to 65535"},
		{"bad address", smallFile + "coordinator: {address: 10.0.0.256}", "write a host name or an IP address"},
		{"any address", smallFile + "coordinator: {address: 0.0.0.0}", "nodes cannot connect"},
		{"listen", smallFile + "coordinator: {listen: a b}", "f:7: coordinator.listen: cannot use"},
		{"certificate lifetime", smallFile + "coordinator: {certificateLifetime: 9000h}", "must be from 10s to 8760h"},
		{"token lifetime", smallFile + "coordinator: {tokenLifetime: -1h}", "must be more than 0"},
		{"zero parallelism", smallFile + "parallelism: 0", "f:7: parallelism: must be more than 0"},
		{"parallelism", smallFile + "parallelism: 1000", "must be from 1 to 256"},
		{"zero port", smallFile + "gossipPort: 0", "f:7: gossipPort: must be more than 0"},
		{"high port", smallFile + "apiPort: 65536", "f:7: apiPort: must be a port from 1 to 65535"},
		{"port of SSH", smallFile + "gossipPort: 22", "f:7: gossipPort: port 22 is taken by SSH"},
		{"port of gossip", smallFile + "endpoint: {port: 7846}", "f:7: endpoint.port: port 7846 is taken by gossipPort"},
		{"port of the API", smallFile + "gossipPort: 8443", "f:7: gossipPort: port 8443 is taken by apiPort"},
		{"path", smallFile + "endpoint: {path: /config/}", "f:7: endpoint.path: cannot use"},
		{"path upwards", smallFile + "endpoint: {path: /a/..}", "f:7: endpoint.path: cannot use"},
		{"two trusts", smallFile + "endpoint: {caFile: ca.pem, insecureSkipVerify: true}", "keep one of the two"},
		{"metadata", smallFile + `metadata: {a: "x\ny"}`, "f:7: metadata.a: a value must be one line"},
		{"no roles", fileHead, "f:5: roles: a cluster needs a role"},

		{"no networks", edited(smallFile, "networks:", "#"), "networks: a cluster needs a network"},
		{"network name", edited(smallFile, "tenant", "Tenant-1"), `networks[2].name: "Tenant-1" cannot be part of a variable's name`},
		{"reserved network", edited(smallFile, "tenant", "etcd"), "would clash with a variable"},
		{"network twice", edited(smallFile, "tenant", "storage"), `already a network named "storage"`},
		{"label twice", edited(smallFile, "tenant", "ctl_plane"), "give the same DNS label, ctlplane"},
		{"no CIDR", edited(smallFile, ", cidr: 127.9.2.0/24", ""), "f:4: networks[2].cidr: is missing"},
		{"no prefix length", edited(smallFile, "2.0/24", "2.0"), "write an address range as 10.0.0.0/24"},
		{"host bits", edited(smallFile, "2.0/24", "2.7/24"), "127.9.2.7/24 is an address within a range; write 127.9.2.0/24"},
		{"overlap", edited(smallFile, "2.0/24", "1.128/25"), `networks[2].cidr: 127.9.1.128/25 overlaps network "storage"`},
		{"process off loopback", edited(smallFile, "127.9.2", "10.9.2"), "choose a range within 127.0.0.0/8"},
		{"docker on loopback", edited(docker, "10.9.2", "127.9.2"), "containers cannot use loopback addresses"},
		{"multicast", edited(docker, "10.9.2", "224.9.2"), "multicast"},
		{"too small", edited(smallFile, "2.0/24", "2.0/29", "count: 1", "count: 6"), "127.9.2.0/29 has room for 5 of its 6 nodes"},
		{"service network", smallFile + "serviceNetwork: api", `f:7: serviceNetwork: there is no network "api"; choose from ctlplane, storage, tenant`},
	})
}

func TestRoleMistakes(t *testing.T) {
	named := func(name string) string { return smallFile + "- {name: " + name + ", count: 1}\n" }
	runMistakes(t, []mistakeCase{
		{"no name", smallFile + "- {count: 1}", "f:7: roles[1].name: is missing"},
		{"name", named("../b"), "cannot name an Ansible group"},
		{"twice", named("a"), `f:7: roles[1].name: there is already a role named "a"`},
		{"case", named("A"), "differ only in case"},
		{"hyphen", named("b-c") + "- {name: b_c, count: 0}", "differ only in case, hyphens or underscores"},
		{"all", named("all"), "built-in Ansible group all"},
		{"new-nodes", named("new-nodes"), "built-in Ansible group new_nodes"},
		{"tag", named("tag_env_demo"), "built-in Ansible group tag_env_demo"},
		{"another kind's group", named("masters, kind: worker"), "rename it, or give it kind: master"},
		{"kind", oneRole("kind: Master"), `f:6: roles[0].kind: "Master" is not a kind`},
		{"two bootstraps", oneRole("kind: bootstrap") + "- {name: b, kind: bootstrap, count: 0}", `f:7: roles[1].kind: role "a" is already the bootstrap role`},
		{"serve", oneRole("serve: {worker: w.ign}"), "only a role of kind bootstrap serves"},
		{"not served", oneRole("kind: bootstrap, serve: {worker: w.ign}") + "- {name: m, kind: master, count: 1}", `f:7: roles[1]: role "m" would have no Ignition config; add serve.master`},
		{"skip", oneRole("skipIndexes: [1, -1]"), "roles[0].skipIndexes[1]: must be 0 or more"},
		{"network", fileHead + "- name: a\n  count: 1\n  networks:\n  - tenant\n  - api", `f:10: roles[0].networks[1]: there is no network "api"`},
		{"node group", oneRole("nodeGroup: a b"), "is not a node group's name"},
		{"container", oneRole("containers: /origin-node"), "is not a container's name"},
		{"user", oneRole("sshUser: -o"), "is not a user's name"},
		{"port", oneRole("ports: 90-80"), "write a port from 1 to 65535"},
		{"file and URL", oneRole("ignition: {file: a, url: 'https://a.test'}"), "ignition.file is set too"},
		{"scheme", oneRole("ignition: {url: 'ftp://a.test/x'}"), "is not an http or https URL"},
		{"no host", oneRole("ignition: {url: 'https:///x'}"), "is not an http or https URL"},
		{"CA with no URL", oneRole("ignition: {caFile: a}"), "applies only to ignition.url"},
		{"two trusts", oneRole("ignition: {url: 'https://a.test', caFile: a, insecureSkipVerify: true}"), "keep one of the two"},
		{"unit", oneRole("ignition: {excludeUnits: kubelet}"), "write it with its type"},
		{"zero timeout", oneRole("ignition: {timeout: 0s}"), "must be more than 0"},

		{"placeholder", oneRole("hostnameFormat: 'a-%idx%'"), `roles[0].hostnameFormat: "%idx%" is not a placeholder`},
		{"no index", fileHead + "- {name: a, count: 2, hostnameFormat: web}", `every node of the role would be named "web"; add %index%`},
		{"underscore", oneRole("hostnameFormat: 'a_%index%'"), `"a_0" is not a host name`},
		{"digits", oneRole("hostnameFormat: '%index%'"), `"0" is not a host name`},
		{"localhost", oneRole("hostnameFormat: localhost"), "cannot be named localhost"},
		{"long at index 10", fileHead + "- {name: a, count: 11, hostnameFormat: '" + strings.Repeat("a", 62) + "%index%'}", "has 64 characters"},
		{"two roles, one name", smallFile + "- {name: b, count: 2, hostnameFormat: 'demo-A-%index%'}", `f:7: roles[1].hostnameFormat: node 0 of role a and node 0 of role b would both be named "demo-a-0"`},
		{"mapped onto a node", named("b") + "hostnameMap:\n  demo-a-0: demo-b-0", "f:9: hostnameMap.demo-a-0: node 0 of role a and node 0 of role b"},
		{"mapped to no name", smallFile + "hostnameMap: {demo-a-0: Big}", `f:7: hostnameMap.demo-a-0: "Big" is not a host name`},
		{"map of a part", smallFile + "hostnameMap: {demo-a: x}", `f:7: hostnameMap.demo-a: no role generates this name; write a whole name in lower case, such as "demo-a-0"`},
		{"map of a padded index", smallFile + "hostnameMap: {demo-a-00: x}", "no role generates this name"},
	})
}

func TestNamesThatPass(t *testing.T) {
	for rest, want := range map[string]string{
		"- {name: masters, kind: master, count: 1}\n- {name: workers, kind: worker, count: 1}":                   "demo-masters-0 demo-workers-0",
		"- {name: Block_Storage, count: 3, skipIndexes: 1}":                                                      "demo-block-storage-0 demo-block-storage-2 demo-block-storage-3",
		"- {name: a, count: 1, hostnameFormat: bastion.lab}":                                                     "bastion.lab",
		"- {name: a, count: 1}\n- {name: b, count: 0}\nhostnameMap: {demo-a-17: x, demo-b-0: y}":                 "demo-a-0",
		"- {name: a, count: 2}\nhostnameMap: {demo-a-0: demo-a-1, demo-a-1: demo-a-0}":                           "demo-a-1 demo-a-0",
		"- {name: b, kind: bootstrap, count: 0, serve: {worker: w}}\n- {name: m, kind: master, count: 0}":        "",
		"- {name: b, kind: bootstrap, count: 0}\n- {name: m, kind: master, count: 1, hostnameFormat: M%index%x}": "m0x",
	} {
		if got := nodeNames(validSpec(t, fileHead+rest)); got != want {
			t.Errorf("%s\ngives %q, want %q", rest, got, want)
		}
	}
}

func TestCapacityCountsOnlyTheNetworksNodes(t *testing.T) {
	spec := validSpec(t, edited(smallFile, "2.0/24", "2.0/29", "count: 1", "count: 5")+"- {name: b, count: 20, networks: storage}")
	if got := len(spec.Nodes()); got != 25 {
		t.Errorf("got %d nodes, want 25", got)
	}
}

func TestCoordinatorAddress(t *testing.T) {
	for address, want := range map[string]string{
		"": "127.9.0.1:7847", "10.0.0.5": "10.0.0.5:7847", "Ops.Example.test:9000": "ops.example.test:9000",
		"fd00::5": "[fd00::5]:7847", "[fd00::5]": "[fd00::5]:7847", "[fd00::5]:9000": "[fd00::5]:9000",
	} {
		if got := validSpec(t, smallFile+"coordinator: {listen: ':7847', address: '"+address+"'}").CoordinatorAddress(); got != want {
			t.Errorf("address %q gives %s, want %s", address, got, want)
		}
	}
	v6 := validSpec(t, edited(oneRole("image: x"), "process", "docker", "127.9.", "'fd00:", ".0/24", "::/64'"))
	if got, want := v6.CoordinatorAddress(), "[fd00::1]:7847"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSSHKeys(t *testing.T) {
	p256, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), []byte(strings.Repeat("k", 32)))
	if err != nil {
		t.Fatal(err)
	}
	withKey := func(key string) string { return oneRole(`sshUser: ops, sshKeys: "` + key + `"`) }
	for _, public := range []any{
		ed25519.NewKeyFromSeed(make([]byte, 32)).Public(), p256.Public(), &rsa.PublicKey{N: new(big.Int).Lsh(big.NewInt(1), 2047), E: 65537},
	} {
		key, err := ssh.NewPublicKey(public)
		if err != nil {
			t.Fatal(err)
		}
		line := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
		if got := validSpec(t, withKey(line+` me@host\n`)).Roles[0].SSHKeys[0]; got != line+" me@host" {
			t.Errorf("got %q", got)
		}
		runMistakes(t, []mistakeCase{
			{"cut short", withKey(line[:len(line)-8]), "roles[0].sshKeys[0]: this is not a whole SSH public key"},
			{"wrong type", withKey(edited(line, key.Type(), "ssh-dss")), "not a whole SSH public key"},
			{"two lines", withKey(line + `\n` + line), "not a whole SSH public key"},
			{"no user", oneRole(`sshKeys: "` + line + `"`), "set sshUser"},
		})
	}
	_, err = cluster.Parse("f", []byte(withKey("-----BEGIN OPENSSH PRIVATE KEY----- c2VjcmV0")))
	wantMistakes(t, err, "this is a private key")
	if strings.Contains(err.Error(), "c2VjcmV0") {
		t.Errorf("the message shows the key: %v", err)
	}
}
