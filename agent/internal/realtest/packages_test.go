//go:build real

package realtest

import (
	"context"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/hostsfile"
	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/agent/internal/step/kernel"
	"github.com/muster/muster/agent/internal/step/network"
	"github.com/muster/muster/agent/internal/step/openshift"
	"github.com/muster/muster/agent/internal/step/software"
	"github.com/muster/muster/agent/internal/step/steptest"
	"github.com/muster/muster/agent/internal/step/storage"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
)

func prepareStep(name string) step.Step {
	all := []step.Step{network.Hosts(), software.Repos(), software.Packages(), storage.Step(), kernel.Step(),
		software.Runtime(), software.NodePackages(), openshift.Credentials(), openshift.Users()}
	return all[slices.IndexFunc(all, func(s step.Step) bool { return s.Name == name })]
}

func runStep(ctx context.Context, name string, h host.Host, role setting.Prepare, files map[setting.File][]byte, job step.Job) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	in := step.Input{Host: h, Assignment: &wire.Assignment{Prepare: role, Files: files, HasVolume: true}, Directory: job.Directory()}
	in.Hosts = new(hostsfile.Source)
	in.Hosts.Set(wire.HostsTable{}, in.Directory)
	return prepareStep(name).Run(ctx, in, job)
}

// Each package has one file. The script of "slow" hangs while /run/hang exists, and "tool" needs "lib".
const (
	makeKeys = `
export GNUPGHOME=$PWD/gnupg; mkdir -m 700 gnupg repo
for key in right wrong; do
	gpg --batch --passphrase '' --quick-generate-key $key rsa2048 sign never
	gpg -a --export $key >$key.asc
done
hang='touch /run/hanging; while [ -e /run/hang ]; do sleep 0.1; done; touch /run/configured'
`
	makeDebs = makeKeys + `
for name in lib tool slow late; do
	mkdir -p $name/DEBIAN $name/opt/deb; touch $name/opt/deb/$name
	printf 'Package: muster-%s\nVersion: 1.0\nArchitecture: all\nMaintainer: test\nDescription: test\n' $name >$name/DEBIAN/control
done
echo 'Depends: muster-lib' >>tool/DEBIAN/control
printf '#!/bin/sh\n%s\n' "$hang" >slow/DEBIAN/postinst; chmod +x slow/DEBIAN/postinst
for name in lib tool slow late; do dpkg-deb --build $name repo; done
cd repo; apt-ftparchive packages . >Packages; apt-ftparchive release . >../Release
gpg --local-user right --clearsign --output InRelease ../Release`
	makeRPMs = makeKeys + `
for name in lib tool slow late; do
	{
		printf 'Name: muster-%s\nVersion: 1.0\nRelease: 1\nSummary: test\nLicense: none\nBuildArch: noarch\n' $name
		case $name in lib) echo 'Provides: /bin/sh';; tool) echo 'Requires: muster-lib';; esac
		printf '%%description\n%%install\nmkdir -p %%{buildroot}/opt/rpm; touch %%{buildroot}/opt/rpm/%s\n%%files\n/opt/rpm/%s\n' $name $name
		[ $name != slow ] || printf '%%post\n%s\n' "$hang"
	} >$name.spec
done
rpmbuild --quiet -bb --define "_topdir $PWD/top" --define "_rpmdir $PWD/repo" *.spec
rpmsign --addsign --define '_gpg_name right' --define '__gpg /usr/bin/gpg' repo/noarch/*.rpm
createrepo_c repo`
)

func TestRealPackages(t *testing.T) {
	if delegated(t, "packages") {
		return
	}
	t.Run("apt", func(t *testing.T) {
		installs(t, setting.PackageManager{}, makeDebs, "/opt/deb/", "/var/lib/dpkg/lock-frontend")
	})
	t.Run("dnf", func(t *testing.T) {
		installs(t, setting.PackageManager{Name: "dnf", Releasever: "9"}, makeRPMs, "/opt/rpm/", "/var/lib/rpm/.rpm.lock")
	})
}

func installs(t *testing.T, manager setting.PackageManager, build, installed, lock string) {
	dir := t.TempDir()
	sh(t, "cd "+dir+"; rm -f /run/hanging /run/configured"+build)
	server := httptest.NewTLSServer(http.FileServer(http.Dir(dir + "/repo")))
	defer server.Close()
	files := map[setting.File][]byte{
		"right": []byte(sh(t, "cat "+dir+"/right.asc") + "\n"), "wrong": []byte(sh(t, "cat "+dir+"/wrong.asc") + "\n"),
		"ca": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	}
	role, reposJob, job := setting.Prepare{PackageManager: manager}, new(steptest.Job), new(steptest.Job)
	defer func() {
		if t.Failed() {
			t.Log(job.Log())
		}
	}()
	useRepo := func(repo setting.Repo) {
		repo.URL, repo.CAFile = server.URL, "ca"
		role.Repos = []setting.Repo{repo}
		must(t, runStep(t.Context(), "repos", machine, role, files, reposJob))
	}
	install := func(ctx context.Context, names ...string) error {
		role.Packages = names
		return runStep(ctx, "packages", machine, role, files, job)
	}

	useRepo(setting.Repo{Name: "forged", GPGKey: "wrong"})
	if err := install(t.Context(), "muster-tool"); err == nil || exists(installed+"tool") {
		t.Fatalf("with the wrong key: error %v, installed %v", err, exists(installed+"tool"))
	}
	if log := job.Log(); !strings.Contains(log, "NO_PUBKEY") && !strings.Contains(log, "GPG check FAILED") {
		t.Fatal("the install did not fail on its signature")
	}

	// Another package manager, such as cloud-init's, has the lock at first.
	useRepo(setting.Repo{Name: "signed", GPGKey: "right"})
	put(t, lock, "")
	holder := exec.CommandContext(t.Context(), "python3", "-c",
		"import fcntl, sys; f = open(sys.argv[1], 'w'); fcntl.lockf(f, fcntl.LOCK_EX); print(flush=True); sys.stdin.read()", lock)
	release, err := holder.StdinPipe()
	must(t, err)
	held, err := holder.StdoutPipe()
	must(t, err)
	must(t, holder.Start())
	_, err = held.Read(make([]byte, 1))
	must(t, err)
	done := make(chan error, 1)
	go func() { done <- install(t.Context(), "muster-tool") }()
	eventually(t, "the step waits for the lock", func() bool { return strings.Contains(job.WaitingFor(), lock) })
	must(t, release.Close())
	must(t, holder.Wait())
	must(t, <-done)
	expect(t, "installed", sh(t, "ls "+installed), "lib\ntool")

	put(t, "/run/hang", "")
	ctx, kill := context.WithCancel(t.Context())
	go func() { done <- install(ctx, "muster-slow") }()
	eventually(t, "the package's script runs", func() bool { return exists("/run/hanging") })
	kill()
	if err := <-done; err == nil {
		t.Fatal("the killed install succeeded")
	}
	// rpm gives a script a session of its own. systemd would end it with the agent's other processes.
	sh(t, "for pid in $(pgrep -f '^/bin/sh /var/tmp/rpm-tmp'); do kill -KILL $pid; done")
	must(t, os.Remove("/run/hang"))
	must(t, install(t.Context(), "muster-slow"))
	if !exists("/run/configured") {
		t.Error("the script that was killed did not run again")
	}

	useRepo(setting.Repo{Name: "unchecked", InsecureSkipSignatures: true})
	must(t, install(t.Context(), "muster-late"))
	expect(t, "installed", sh(t, "ls "+installed+" | xargs"), "late lib slow tool")

	server.Close()
	must(t, install(t.Context(), "muster-tool", "muster-late"))
}

func TestRealUserAndHosts(t *testing.T) {
	if delegated(t, "docker") {
		return
	}
	sh(t, "userdel etcd")
	for range 2 {
		must(t, runStep(t.Context(), "users", machine, setting.Prepare{}, nil, new(steptest.Job)))
	}
	expect(t, "the user", sh(t, "id -gn etcd; getent passwd etcd | cut -d: -f6-"), "etcd\n/var/lib/etcd:/sbin/nologin")

	sh(t, "cp /etc/hosts /run/hosts; mount --bind /run/hosts /etc/hosts")
	job := new(steptest.Job)
	job.SetDirectory(&wire.Directory{Hosts: []wire.HostsEntry{{Address: netip.MustParseAddr("10.213.29.9"), Names: []string{"demo-etcd-0.example.test"}}}})
	must(t, runStep(t.Context(), "hosts", machine, setting.Prepare{}, nil, job))
	const lookUp = "getent hosts demo-etcd-0.example.test localhost | cut -d' ' -f1 | head -1"
	expect(t, "in a bind-mounted file", sh(t, lookUp), "10.213.29.9")
	// Below the mount is the file as it was. cloud-init writes it anew, as at each boot.
	expect(t, "after cloud-init", sh(t, "umount /etc/hosts; cloud-init single --name update_etc_hosts >/dev/null 2>&1; "+lookUp), "10.213.29.9")
}
