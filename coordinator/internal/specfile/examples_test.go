package specfile_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/specfile"
)

func TestExamplesAreValid(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../../../examples")); err != nil {
		t.Fatal(err)
	}
	checked := 0
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".yaml" {
			return err
		}
		name := strings.TrimPrefix(path, dir)
		if strings.Contains(name, "openshift-install") {
			supplyInstallerFiles(t, filepath.Dir(path))
		}
		checked++
		if _, err := specfile.Load(path); err != nil {
			t.Errorf("examples%s is not valid:\n%v", name, err)
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d examples: %v", checked, err)
	}
}

// supplyInstallerFiles stands in for "openshift-install create ignition-configs".
func supplyInstallerFiles(t *testing.T, dir string) {
	t.Helper()
	for name, content := range map[string]string{"bootstrap.ign": wholeConfig, "master.ign": pointerConfig, "worker.ign": pointerConfig} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
