//go:build real

package openstack

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const oneServer = `
provider: {openstack: {cloud: lab}}
networks: [{name: lab, cidr: 10.213.0.0/24}]
roles: [{name: worker, kind: worker, count: 1, image: blank, flavor: m1.tiny, volume: {size: 1}}]`

// refusesToApply checks that plan and apply each give one line, which lacks the secret, and that nothing changes.
func (l *lab) refusesToApply(file, secret string, says ...string) {
	l.T.Helper()
	l.Write("cluster.yaml", file)
	for _, args := range [][]string{{"plan", "-f", "cluster.yaml"}, {"apply", "-f", "cluster.yaml", "--yes", "--no-wait"}} {
		result := l.Refuses(args, says...)
		if result.Stdout != "" || strings.Count(result.Stderr, "\n") != 1 {
			l.T.Errorf("%s said more than one line:\n%s%s", args[0], result.Stdout, result.Stderr)
		}
		if strings.Contains(result.Stderr+l.DaemonLog(), secret) {
			l.T.Errorf("%s or the daemon's log gave the password away:\n%s%s", args[0], result.Stderr, l.DaemonLog())
		}
	}
	l.holdsNothing()
	if stored := l.Try("config"); strings.Contains(stored.Stdout, l.name) {
		l.T.Errorf("the spec was stored:\n%s", stored.Stdout)
	}
}

func TestRealWrongPassword(t *testing.T) {
	t.Parallel()
	const wrong = "not-the-password"
	right, err := os.ReadFile(cloudsFile(t))
	if err != nil {
		t.Fatal(err)
	}
	credentials := filepath.Join(t.TempDir(), "clouds.yaml")
	l := startLab(t, credentials)
	spoilt := strings.ReplaceAll(string(right), "password: "+l.cloud.auth.Password, "password: "+wrong)
	if err := os.WriteFile(credentials, []byte(spoilt), 0o600); err != nil {
		t.Fatal(err)
	}
	l.refusesToApply(l.file(oneServer), wrong, "Keystone refused the credentials", credentials)

	// The daemon needs no restart once the file is mended.
	if err := os.WriteFile(credentials, right, 0o600); err != nil {
		t.Fatal(err)
	}
	if plan := l.Run("plan", "-f", "cluster.yaml"); !strings.Contains(plan, "create server "+l.node("worker-0")) {
		t.Errorf("with the right password the plan is:\n%s", plan)
	}
}

func TestRealUnknownImage(t *testing.T) {
	t.Parallel()
	credentials := filepath.Join(t.TempDir(), "clouds.yaml")
	l := startLab(t, credentials)
	// The member's password is too common a word to search messages for.
	id, secret := l.cloud.newCredential()
	entry := fmt.Sprintf("clouds: {lab: {auth: {auth_url: %q, application_credential_id: %q, application_credential_secret: %q}}}",
		l.cloud.auth.IdentityEndpoint, id, secret)
	if err := os.WriteFile(credentials, []byte(entry), 0o600); err != nil {
		t.Fatal(err)
	}
	l.refusesToApply(l.file(strings.Replace(oneServer, "blank", "nonesuch", 1)), secret,
		`cluster.yaml:8: roles[0].image: cannot find image "nonesuch"`, "the nearest names are")
}
