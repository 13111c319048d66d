package node

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/agent/internal/hostsfile"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/openshift"
	"github.com/muster/muster/internal/wire"
)

// everyStep is an assignment that gives each step something to do.
const everyStep = `{"cluster": "c", "role": "R", "kind": "master", "etcdIndex": 2, "domain": "test", "sshUser": "core", "sshKeys": {},
	"networks": [{"name": "n", "cidr": "10.213.1.0/24"}], "hasUserData": true, "ports": ["80/tcp"],
	"files": {"f": "dGV4dA=="}, "ignition": {"served": "00", "timeout": "1m"},
	"prepare": {"repos": [{"name": "r", "url": "file:///r", "gpgKey": "f"}], "packages": ["a"], "nodePackages": ["b"],
		"storage": {"path": "/data"}, "kernel": {"modules": ["m"]}, "runtime": {"name": "crio", "configFile": "f"},
		"aws": {"accessKeyID": "A", "secretAccessKeyFile": "f"}, "firewall": {"block": true}},
	"steps": {"preNetwork": {"command": "a"}, "networkConfig": {"command": "b", "onUpdate": true}, "upgradeInit": {"file": "f"},
		"tls": {"certificateFile": "f"}, "extraConfig": {"k": 1}, "preConfig": {"command": "c"}, "configCommand": {"command": "d"}}}`

// A step runs again when the digest of its needs changes, so an upgraded agent must work out those of the first release.
func TestStepsKeepTheirOrderAndTheirNeeds(t *testing.T) {
	h := hosttest.New(t, "firewall-cmd")
	h.Put("/run/firewalld/pid", "")
	directory := &wire.Directory{Addresses: map[string]netip.Addr{"n": netip.MustParseAddr("10.213.1.5")}, VolumeID: "v", VolumeSize: 1}
	var got strings.Builder
	for _, s := range bringUp(h) {
		got.WriteString(s.Name)
		for _, change := range []string{
			`{}`, `{"kind": "worker"}`, `{"kind": ""}`, `{"ignition": null}`, `{"steps": {"networkConfig": {"command": "e"}}}`,
			`{"prepare": {"nodePackages": []}}`,
		} {
			var a wire.Assignment
			for _, layer := range []string{everyStep, change} {
				if err := json.Unmarshal([]byte(layer), &a); err != nil {
					t.Fatal(err)
				}
			}
			a.Steps.NetworkConfig.OnUpdate = a.Steps.NetworkConfig.Command == "b"
			needs, err := json.Marshal(s.Needs(step.Input{Host: h, Identity: wire.Identity{Node: "x"}, Assignment: &a, Directory: directory,
				Hosts: new(hostsfile.Source), Units: []step.Unit{{Name: "u.service"}}, Profile: openshift.Profile(&a)}))
			if err != nil {
				t.Fatal(err)
			}
			fmt.Fprintf(&got, " %.4x", sha256.Sum256(needs))
		}
		got.WriteString("\n")
	}
	want, err := os.ReadFile("testdata/needs.txt")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got.String()); diff != "" {
		t.Errorf("the steps and their needs (-released +now):\n%s", diff)
	}
}
