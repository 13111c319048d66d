//go:build real

package packages

import (
	"debug/elf"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/test/harness"
)

func TestLongBuildIsReproducible(t *testing.T) {
	t.Parallel()
	_, newer := builds(t)
	again := bash(t, t.TempDir(), `
		umask 077
		git clone --quiet "$1/repository" elsewhere
		cd elsewhere
		TZ=XXX-14 LC_ALL=C.UTF-8 GOAMD64=v2 MUSTER_STATE_DIR=/elsewhere make packages ARCHES=amd64 >&2
		cat dist/SHA256SUMS`, scratch)
	equal(t, "the second build", again, bash(t, newer.dist, "sha256sum muster*"))
}

func TestRealEachArchitectureIsStatic(t *testing.T) {
	t.Parallel()
	older, _ := builds(t)
	if checked := strings.Count(bash(t, older.dist, "sha256sum --check --strict SHA256SUMS"), ": OK"); checked != 12 {
		t.Errorf("%d files have a checksum, want two programs in three formats for two architectures", checked)
	}
	machines := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}
	check := func(path, arch string) {
		program, err := elf.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer program.Close()
		dynamic := slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC })
		if dynamic || program.Machine != machines[arch] {
			t.Errorf("%s: for %s, dynamic: %t", path, program.Machine, dynamic)
		}
	}
	for arch := range machines {
		check(older.unpack(t, "muster-agent", arch)+"/bin/muster-agent", arch)
		muster := older.unpack(t, "muster", arch)
		check(muster+"/bin/muster", arch)
		check(muster+"/bin/muster-inventory", arch)
		for served, rpmArch := range map[string]string{"amd64": "x86_64", "arm64": "aarch64"} {
			agent := muster + "/lib/muster/agent/" + served + "/muster-agent"
			check(agent, served)
			bash(t, older.dist, `cmp "$1.deb" muster-agent_*_"$2".deb; cmp "$1.rpm" muster-agent-*."$3".rpm`, agent, served, rpmArch)
		}
	}
}

func TestRealVersionsFollowHistory(t *testing.T) {
	t.Parallel()
	script, err := filepath.Abs("../../packaging/version")
	if err != nil {
		t.Fatal(err)
	}
	versions := strings.Fields(bash(t, t.TempDir(), `
		git init --quiet
		commit() { git commit --quiet --allow-empty --message "$1"; }
		for i in {1..11}; do commit "$i"; "$1"; done
		for tag in v0.1.0-rc.1 v0.1.0-rc.2 v0.1.0 v0.1.1 v0.10.0; do
			commit "$tag"; git tag "$tag"; "$1"
			commit "after $tag"; git tag "other-$tag"; "$1"
		done
		touch change; "$1"`, script))
	if len(versions) != 22 || versions[11] != "0.1.0~rc.1" || versions[15] != "0.1.0" {
		t.Fatalf("the versions are %q", versions)
	}
	output(t, "comparing versions", try("", "", "docker", append([]string{"run", "--rm", "--network=none", nodeImage, "sh", "-exc", `
		while [ $# -gt 1 ]; do
			dpkg --compare-versions "$1-1" lt "$2-1"
			test "$(rpm --eval "%{lua: print(rpm.vercmp('$1', '$2'))}")" = -1
			shift
		done`, "sh"}, versions...)...))
}

func checkDemo(t *testing.T, bin string) {
	t.Helper()
	harness.Contains(t, bash(t, t.TempDir(), `env -i "$1/muster" demo`, bin), "ready", "Nothing is left.")
}

func TestRealDemoFromTheArchive(t *testing.T) {
	t.Parallel()
	older, _ := builds(t)
	checkDemo(t, older.unpack(t, "muster", "amd64")+"/bin")
}

// This test is not parallel, because two demos cannot run at once.
func TestLongDemoAfterGoInstall(t *testing.T) {
	builds(t)
	dir := t.TempDir()
	// The module comes from git, and its dependencies from what this machine has downloaded.
	versions := bash(t, dir, `
		module=github.com/muster/muster
		export GOPROXY=file://$(go env GOMODCACHE)/cache/download GOPRIVATE=$module GOSUMDB=off
		export GOMODCACHE=$PWD/modules GOBIN=$PWD/bin GOFLAGS="-modcacherw $(go env GOFLAGS)" CGO_ENABLED=0
		export GIT_CONFIG_GLOBAL=$PWD/gitconfig GIT_ALLOW_PROTOCOL=file
		git config --global "url.file://$1/repository.insteadOf" "https://$module"
		go install "$module/coordinator/cmd/...@latest" "$module/agent/cmd/muster-agent@latest"
		bin/muster-inventory --version
		bin/muster --version
		bin/muster-agent --version`, scratch)
	harness.Contains(t, versions, "muster version v0.0.0-", "muster-inventory version v0.0.0-", "muster-agent version v0.0.0-")
	checkDemo(t, dir+"/bin")
}
