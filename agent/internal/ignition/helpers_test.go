package ignition_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/vincent-petithory/dataurl"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/agent/internal/ignition"
	"github.com/muster/muster/agent/internal/ignition/fetch"
	"github.com/muster/muster/agent/internal/step/openshift"
)

// spec3 wraps top-level keys in a config.
func spec3(body string) string { return `{"ignition": {"version": "3.3.0"}, ` + body + `}` }

func quote(s string) string {
	quoted, _ := json.Marshal(s)
	return string(quoted)
}

func source(contents string) string {
	return `{"source": "data:,` + dataurl.EscapeString(contents) + `"}`
}

// bundles has a loader for each config, since some tests apply one hundreds of times and parsing is slow.
var bundles sync.Map

func applyOn(ctx context.Context, config string, options ignition.Options) (ignition.Result, error) {
	load, _ := bundles.LoadOrStore(config, sync.OnceValues(func() (*fetch.Bundle, error) {
		return fetch.Load(context.Background(), fetch.Source{Data: []byte(config)}, fetch.Options{})
	}))
	bundle, err := load.(func() (*fetch.Bundle, error))()
	if err != nil {
		return ignition.Result{}, err
	}
	options.Shared = openshift.KubeletEnv
	return ignition.Apply(ctx, bundle, options)
}

// apply applies a config to root as a process node.
func apply(ctx context.Context, root, config string) (ignition.Result, error) {
	return applyOn(ctx, config, ignition.Options{Host: host.NewProcess(root, nil)})
}

func mustApply(t *testing.T, root, config string) ignition.Result {
	t.Helper()
	result, err := apply(t.Context(), root, config)
	must(t, err)
	return result
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newRoot makes a directory with the given files. Contents that begin with "-> " make a link,
// and a name that ends in a slash a directory.
func newRoot(t testing.TB, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	fill(t, root, files)
	return root
}

func fill(t testing.TB, root string, files map[string]string) {
	t.Helper()
	for name, contents := range files {
		name = root + "/" + name
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if strings.HasSuffix(name, "/") {
			continue
		}
		if target, isLink := strings.CutPrefix(contents, "-> "); isLink {
			must(t, os.Symlink(target, name))
		} else {
			must(t, os.WriteFile(name, []byte(contents), 0o600))
		}
	}
}

// snapshot describes everything below root: "0644 contents", "0755/" or "-> target". More follows a bar if detailed.
func snapshot(t testing.TB, root string, detail func(*syscall.Stat_t) string) map[string]string {
	t.Helper()
	found := map[string]string{}
	must(t, filepath.Walk(root, func(name string, info fs.FileInfo, err error) error {
		if err != nil || name == root {
			return err
		}
		stat := info.Sys().(*syscall.Stat_t)
		description := fmt.Sprintf("%04o/", stat.Mode&0o7777)
		if info.Mode().IsRegular() {
			var data []byte
			data, err = os.ReadFile(name)
			description = fmt.Sprintf("%04o %s", stat.Mode&0o7777, data)
		} else if !info.IsDir() {
			description, err = os.Readlink(name)
			description = "-> " + description
		}
		if detail != nil {
			description += " | " + detail(stat)
		}
		found[strings.TrimPrefix(name, root)] = description
		return err
	}))
	return found
}

// identity changes with any write at all.
func identity(s *syscall.Stat_t) string { return fmt.Sprint(s.Ino, s.Ctim) }

func ownership(s *syscall.Stat_t) string {
	if s.Mode&syscall.S_IFMT == syscall.S_IFDIR {
		return fmt.Sprintf("%d:%d", s.Uid, s.Gid)
	}
	return fmt.Sprintf("%d:%d, %d names", s.Uid, s.Gid, s.Nlink)
}

// expect checks the given paths. "" means that nothing is there.
func expect(t *testing.T, root string, want map[string]string) {
	t.Helper()
	got := snapshot(t, root, nil)
	for name, description := range want {
		if got[name] != description {
			t.Errorf("%s is %q, want %q", name, got[name], description)
		}
	}
}

// awsLines are what the step "credentials" keeps.
const awsLines = "# The next two lines are kept by muster.\nAWS_ACCESS_KEY_ID=AKIA1\nAWS_SECRET_ACCESS_KEY=hush\n"

// useMemory puts the roots of a test that makes thousands of synced writes in memory. No test cuts the power.
func useMemory(t *testing.T) {
	if dir, err := os.MkdirTemp("/dev/shm", "muster-test"); err == nil {
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		t.Setenv("TMPDIR", dir)
	}
}
