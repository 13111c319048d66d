package step_test

import (
	"testing"

	"github.com/muster/muster/agent/internal/host/hosttest"
	"github.com/muster/muster/internal/setting"
)

const rocky9 = "NAME=\"Rocky Linux\"\nID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\nVERSION_ID=\"9.4\"\nPLATFORM_ID=\"platform:el9\"\n"

func dockerNode(t *testing.T, release string) *node {
	n := newNode(t, setting.Prepare{Packages: []string{"xfsprogs"}, Runtime: setting.Runtime{Name: "docker"}}, "dnf")
	n.Programs["rpm"] = hosttest.Prints("", 1)
	n.Put("/usr/lib/os-release", release)
	n.Link("/etc/os-release", "../usr/lib/os-release")
	return n
}

func TestDockerIsRefusedWhereItIsOnlyPodman(t *testing.T) {
	for release, refused := range map[string]bool{
		rocky9:                          true,
		"ID=rhel\nVERSION_ID='10.0'\n":  true,
		"ID=\"rhel\"\nVERSION_ID=7.9\n": false,
		"ID=ol\nID_LIKE=fedora\nVERSION_ID=8.10\nPLATFORM_ID=platform:el8\n":      true,
		"ID=centos\nID_LIKE=\"rhel fedora\"\nVERSION_ID=7\n":                      false,
		"ID=fedora\nVERSION_ID=40\nPLATFORM_ID=platform:f40\n":                    false,
		"ID=amzn\nID_LIKE=fedora\nVERSION_ID=2023\nPLATFORM_ID=platform:al2023\n": false,
		"": false,
	} {
		for _, name := range []string{"packages", "runtime"} {
			n := dockerNode(t, release)
			if refused {
				n.refuses(name, "packages: [docker-ce]")
			} else {
				n.mustRun(name)
			}
			if n.Called("dnf") == refused {
				t.Errorf("step %s on %q: calls %q", name, release, n.Calls)
			}
		}
	}
}

func TestDockerFromElsewhereIsNotRefused(t *testing.T) {
	for name, bring := range map[string]func(*node){
		"the image":        func(n *node) { n.Programs["dockerd"] = hosttest.Prints("", 0) },
		"runtime.packages": func(n *node) { n.Prepare.Runtime.Packages = []string{"docker-ce"} },
		"packages":         func(n *node) { n.Prepare.Packages = []string{"moby-engine"} },
		"another runtime":  func(n *node) { n.Prepare.Runtime.Name = "crio" },
	} {
		n := dockerNode(t, rocky9)
		bring(n)
		if err := n.run("packages"); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
