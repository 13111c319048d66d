//go:build real

package ignition_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/ignconfig"
)

const generatedConfigs = 60

// seedRoot is a small host that has been in use.
func seedRoot(t *testing.T) string {
	const install = "[Install]\nWantedBy=multi-user.target\n"
	root := newRoot(t, map[string]string{
		"/etc/passwd": "root:x:0:0::/root:/bin/sh\ncore:x:1000:1000::/home/core:/bin/sh\n", "/etc/shadow": "root:*:1::::::\ncore:*:1::::::\n",
		"/etc/group":   "root:x:0:\nwheel:x:10:\nsudo:x:27:core\ndocker:x:99:\nusers:x:100:\ncore:x:1000:\n",
		"/etc/gshadow": "root:*::\nwheel:*::\nsudo:*::core\ndocker:*::\nusers:*::\ncore:*::\n", "/etc/login.defs": "USERGROUPS_ENAB yes\n",
		"/etc/skel/.profile": "skel", "/home/core/notes": "notes", "/etc/motd": "welcome\n", "/var/lib/keep": "",
		"/lib": "-> usr/lib", "/srv/abs": "-> /srv/real", "/srv/real/keep": "", "/srv/dir/keep": "", "/srv/tree/": "",
		"/srv/file": "old", "/srv/other": "old", "/srv/link": "-> real/keep",
		"/usr/lib/systemd/system/vendor.service": install, "/usr/lib/systemd/system/running.service": install,
		"/usr/lib/systemd/system/hidden.service": install, "/usr/lib/systemd/system/docker.service": install,
		"/etc/systemd/system/hidden.service":                          "-> /dev/null",
		"/etc/systemd/system/multi-user.target.wants/running.service": "-> /lib/systemd/system/running.service",
	})
	for _, name := range []string{"/home/core", "/home/core/notes", "/srv/file", "/etc/motd"} {
		must(t, os.Chown(root+name, 1000, 1000))
	}
	// Ignition writes keys as their user, who must be able to reach the root.
	must(t, os.Chmod(filepath.Dir(root), 0o755))
	return root
}

// runOracle applies a config with Ignition, and then has systemctl act on its preset file, as a first boot would.
func runOracle(t *testing.T, root, config string) error {
	work := newRoot(t, map[string]string{"config.ign": regexp.MustCompile(`"3\.[45]\.0"`).ReplaceAllString(config, `"3.3.0"`), "sys/none": ""})
	for _, stage := range []string{"fetch-offline", "files"} {
		run := exec.CommandContext(t.Context(), oraclePath, "-platform", "file", "-stage", stage, "-root", root, "-log-to-stdout",
			"-config-cache", work+"/cache", "-state-file", work+"/state", "-neednet", work+"/neednet")
		run.Env = append(os.Environ(), "IGNITION_CONFIG_FILE="+work+"/config.ign", "IGNITION_SYSTEM_CONFIG_DIR="+work+"/sys")
		// Its very last act, relabelling, cannot work without SELinux.
		if output, err := run.CombinedOutput(); err != nil && !strings.Contains(string(output), "failed to handle relabeling") {
			return fmt.Errorf("%w: %s", err, regexp.MustCompile("CRITICAL.*").Find(output))
		}
	}
	presets, _ := os.ReadFile(root + "/etc/systemd/system-preset/20-ignition.preset")
	for line := range strings.Lines(string(presets)) {
		// A preset passes over a unit that is masked or missing, and systemctl refuses it.
		_ = exec.CommandContext(t.Context(), "systemctl", append([]string{"--root", root}, strings.Fields(line)...)...).Run()
	}
	return nil
}

// bookkeeping matches each engine's own records, and the backups and locks of shadow-utils.
var bookkeeping = regexp.MustCompile(`^/etc/(\.ignition-result\.json|systemd/system-preset.*|\.pwd\.lock|(passwd|group|g?shadow)-)$|^/var/lib/muster-agent`)

// essence is the tree less the differences in docs/apply-ignition-configs.md.
func essence(t *testing.T, root string) map[string]string {
	tree := snapshot(t, root, ownership)
	maps.DeleteFunc(tree, func(name, _ string) bool {
		// systemctl removes a directory of links that it has emptied.
		entries, _ := os.ReadDir(root + name)
		return bookkeeping.MatchString(name) || strings.HasSuffix(name, ".wants") && len(entries) == 0
	})
	// chpasswd stamps the day of the change, as usermod does; the two runs may lie either side of midnight.
	tree["/etc/shadow"] = regexp.MustCompile(`:\d{5}:`).ReplaceAllString(tree["/etc/shadow"], ":today:")
	return tree
}

// compare reports whether the config applied.
func compare(t *testing.T, config string, flags ...string) bool {
	theirs, ours := seedRoot(t), seedRoot(t)
	flags = append(flags, "--root", ours)
	if refusal := runOracle(t, theirs, config); refusal != nil {
		before := snapshot(t, ours, identity)
		output, err := agentApply(t, config, flags...)
		if err == nil || !cmp.Equal(before, snapshot(t, ours, identity)) {
			t.Fatalf("Ignition refused, but muster wrote:\n%v\n%s", refusal, output)
		}
		if !strings.Contains(refusal.Error(), "overwrite is false") || !strings.Contains(output, "overwrite is not true") {
			t.Errorf("want a conflict from both engines, got:\n%v\n%s", refusal, output)
		}
		return false
	}
	mustAgentApply(t, config, flags...)
	got := essence(t, ours)
	for name, keys := range got {
		if dir, ok := strings.CutSuffix(name, "/authorized_keys.d/ignition"); ok {
			if plain := regexp.MustCompile(`# (BEGIN|END) muster.*\n`).ReplaceAllString(got[dir+"/authorized_keys"], ""); plain != keys {
				t.Errorf("%s/authorized_keys is %q, want %q", dir, plain, keys)
			}
			delete(got, dir+"/authorized_keys")
		}
	}
	if diff := cmp.Diff(essence(t, theirs), got); diff != "" {
		t.Fatalf("-Ignition +muster: %s\n%s", diff, config)
	}
	unchangedBy(t, ours, config, flags...)
	return true
}

func unchangedBy(t *testing.T, root, config string, flags ...string) {
	before := snapshot(t, root, identity)
	output := mustAgentApply(t, config, flags...)
	if diff := cmp.Diff(before, snapshot(t, root, identity)); diff != "" || !strings.Contains(output, "No changes.") {
		t.Errorf("a second run made changes: %s\n%s", output, diff)
	}
}

func TestRealIgnitionMakesTheSameTree(t *testing.T) {
	if !inContainer(t, false, func() map[string]string {
		files := map[string]string{oraclePath: oracle(t)}
		const shared = "../../../../shared/ignition/configs/."
		if _, err := os.Stat(shared); err == nil {
			files[samplesPath] = shared
		}
		return files
	}) {
		return
	}
	applied := 0
	for seed := range uint64(generatedConfigs) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			if compare(t, generate(seed)) {
				applied++
			}
		})
	}
	if t.Logf("both applied %d of %d generated configs", applied, generatedConfigs); applied < generatedConfigs*3/4 || applied == generatedConfigs {
		t.Error("want most configs applied, and some refused")
	}

	samples, err := filepath.Glob(samplesPath + "/*.ign")
	must(t, err)
	for _, name := range samples {
		t.Run(filepath.Base(name), func(t *testing.T) { trySample(t, name) })
	}
}

// trySample puts a data URL in place of each remote file, and drops remote configs, so that no request is made.
func trySample(t *testing.T, name string) {
	data, err := os.ReadFile(name)
	must(t, err)
	parsed, err := ignconfig.Parse(data)
	must(t, err)
	var document any
	must(t, json.Unmarshal(data, &document))
	data, err = json.Marshal(offline(document))
	must(t, err)
	config, root := string(data), seedRoot(t)

	var flags []string
	for _, section := range ignconfig.Unapplied(parsed) {
		if output, err := agentApply(t, config, "--root", root); err == nil || !strings.Contains(output, section) {
			t.Errorf("%s was not refused by name: %s", section, output)
		}
		flags = append(flags, "--ignore", section)
	}
	if strings.HasPrefix(parsed.Ignition.Version, "3.") {
		if !compare(t, config, flags...) {
			t.Error("both engines refused it")
		}
		return
	}
	flags = append(flags, "--root", root)
	mustAgentApply(t, config, flags...)
	tree := snapshot(t, root, nil)
	for _, file := range parsed.Storage.Files {
		if tree[file.Path] == "" {
			t.Errorf("%s is missing", file.Path)
		}
	}
	for _, unit := range parsed.Systemd.Units {
		if got := tree["/etc/systemd/system/"+unit.Name]; unit.Contents != nil && got != "0644 "+*unit.Contents || unit.Mask != nil && got != "-> /dev/null" {
			t.Errorf("%s is %q", unit.Name, got)
		}
	}
	unchangedBy(t, root, config, flags...)
}

func offline(value any) any {
	switch v := value.(type) {
	case map[string]any:
		if source, _ := v["source"].(string); source != "" && !strings.HasPrefix(source, "data:") {
			return map[string]any{"source": "data:,remote"}
		}
		delete(v, "config")
		for key := range v {
			v[key] = offline(v[key])
		}
	case []any:
		for i := range v {
			v[i] = offline(v[i])
		}
	}
	return value
}

// Debian's Ignition cannot enable an instance without a running systemd, so here systemctl is the oracle.
func TestRealSystemctlMakesTheSameLinks(t *testing.T) {
	if !inContainer(t, false, nil) {
		return
	}
	for name, c := range installCases {
		t.Run(name, func(t *testing.T) {
			theirs, ours := newRoot(t, c.units), newRoot(t, c.units)
			for _, verb := range []string{"enable", "disable"} {
				command(t, "systemctl", "--root", theirs, verb, name)
				mustAgentApply(t, spec3(fmt.Sprintf(`"systemd": {"units": [{"name": %q, "enabled": %t}]}`, name, verb == "enable")), "--root", ours)
				if diff := cmp.Diff(links(t, theirs), links(t, ours)); diff != "" {
					t.Errorf("after %s, -systemctl +muster: %s", verb, diff)
				}
			}
		})
	}
}
