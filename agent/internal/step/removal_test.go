package step_test

import (
	"testing"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/step/openshift"
	"github.com/muster/muster/internal/setting"
)

// undo takes all of the role's keys out, and has the step undone twice, as after a kill.
func (n *node) undo(name string) {
	n.t.Helper()
	n.Prepare, n.Files = setting.Prepare{}, nil
	for range 2 {
		if err := named(name).Undo(n.t.Context(), n.input(), &n.job); err != nil {
			n.t.Fatal(err)
		}
	}
}

func TestCredentialsGoWithTheirKey(t *testing.T) {
	for _, others := range []string{"", "OTHER=1\n"} {
		n := newNode(t, setting.Prepare{AWS: setting.AWS{AccessKeyID: "AKIA1", SecretAccessKeyFile: "secret"}})
		n.Files = map[setting.File][]byte{"secret": []byte("hush")}
		n.Put(openshift.KubeletEnv.Path, others)
		n.mustRun("credentials")
		n.undo("credentials")
		if got, _ := host.ReadFile(n.Host, openshift.KubeletEnv.Path); string(got) != others || host.Exists(n.Host, openshift.KubeletEnv.Path) != (others != "") {
			t.Errorf("the file has %q, want %q", got, others)
		}
	}
}

func TestFilesGoWithTheirStepsLastKey(t *testing.T) {
	role := setting.Prepare{
		PackageManager: setting.PackageManager{Name: "dnf"},
		Repos:          []setting.Repo{{Name: "a", URL: "file:///a"}},
		Kernel:         setting.Kernel{Modules: []string{"dummy"}},
	}
	for name, file := range map[string]string{"repos": "/etc/yum.repos.d/muster-a.repo", "kernel": "/etc/modules-load.d/muster.conf"} {
		n := newNode(t, role, "dnf", "modprobe")
		n.mustRun(name)
		if !host.Exists(n.Host, file) {
			t.Fatalf("%s wrote no %s", name, file)
		}
		n.undo(name)
		if host.Exists(n.Host, file) {
			t.Errorf("%s is left", file)
		}
	}
}
