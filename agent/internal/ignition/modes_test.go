package ignition_test

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/agent/internal/host"
	"github.com/muster/muster/internal/setting"
)

// specialModes has a setuid program and a sticky directory.
func specialModes(version string) string {
	return `{"ignition": {"version": "` + version + `"}, "storage": {"directories": [{"path": "/spool", "mode": 1023}],
		"files": [{"path": "/tool", "mode": 2541, "contents": {"source": "data:,x"}}]}}`
}

func TestSpecialBitsCountFromSpec36(t *testing.T) {
	root := t.TempDir()
	notes := strings.Join(mustApply(t, root, specialModes("3.5.0")).Notes, "\n")
	expect(t, root, map[string]string{"/tool": "0755 x", "/spool": "0777/"})
	if !strings.Contains(notes, "bits of /tool") || !strings.Contains(notes, "bits of /spool") {
		t.Errorf("the notes are %q, want both paths", notes)
	}
	if notes := mustApply(t, root, specialModes("3.6.0")).Notes; len(notes) > 0 {
		t.Errorf("the notes are %q, want none", notes)
	}
	expect(t, root, map[string]string{"/tool": "4755 x", "/spool": "1777/"})
}

func TestLostSpecialBitsAreRestored(t *testing.T) {
	root := t.TempDir()
	parent := `{"ignition": {"version": "3.0.0", "config": {"merge": [` + source(specialModes("3.6.0")) + `]}}}`
	in := configured(t, host.NewProcess(root, nil), parent, setting.RestoreDrift)
	must(t, os.Chmod(root+"/tool", 0o755))
	must(t, os.Remove(root+"/spool"))
	reports := keepFor(t, in, time.Minute, nil)
	want := []string{"/spool (removed)", "/tool (mode 0755, not 4755)"}
	if got := listed(reports[0].Restored); !slices.Equal(got, want) {
		t.Errorf("restored %q, want %q", got, want)
	}
	expect(t, root, map[string]string{"/tool": "4755 x", "/spool": "1777/"})
}

func TestAnEarlierAgentsCopyGainsNoSpecialBits(t *testing.T) {
	root := t.TempDir()
	in := configured(t, host.NewProcess(root, nil), specialModes("3.6.0"), setting.RestoreDrift)
	// That agent stored the modes as written, and dropped the bits as it wrote.
	dropFromRecord(t, root, "ignition-held.json", "exactModes")
	must(t, syscall.Chmod(root+"/tool", 0o755))
	must(t, syscall.Chmod(root+"/spool", 0o777))
	if report := keepFor(t, in, time.Minute, nil)[0]; report.Count+report.RestoredCount > 0 || report.Message != "" {
		t.Errorf("the report is %+v, want no drift", report)
	}
	expect(t, root, map[string]string{"/tool": "0755 x", "/spool": "0777/"})
}

func TestAProgramWhoseOwnerIsLeftOutIsNotSetuid(t *testing.T) {
	root := t.TempDir()
	mustApply(t, root, strings.Replace(specialModes("3.6.0"), `"mode": 2541`, `"mode": 2541, "user": {"name": "app"}`, 1))
	expect(t, root, map[string]string{"/tool": "0755 x"})
}

func TestALeftoverKeyIsAppliedWithANote(t *testing.T) {
	root := t.TempDir()
	notes := mustApply(t, root, configOf([]string{fileEntry("/etc/rack", "r7", `, "filesystem": "root"`)}, nil, nil)).Notes
	expect(t, root, map[string]string{"/etc/rack": "0644 r7"})
	if len(notes) != 1 || !strings.Contains(notes[0], "storage.files.0.filesystem (line 1), left over from spec 2") {
		t.Errorf("the notes are %q", notes)
	}
}
