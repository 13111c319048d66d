package tree

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
)

var (
	mountTable   = "/proc/self/mounts"
	mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
)

// checkUnmounted refuses a path at or above a mount point. Removing it would empty the mounted file system, and then fail.
func (t *Tree) checkUnmounted(name string) error {
	if t.mounts == nil {
		if err := t.readMounts(); err != nil {
			return fmt.Errorf("cannot tell whether something is mounted there: %w", err)
		}
	}
	for _, point := range t.mounts {
		if point == name || strings.HasPrefix(point, name+"/") {
			return fmt.Errorf("%s is a mount point, which cannot be replaced; unmount it, or change the config", point)
		}
	}
	return nil
}

func (t *Tree) readMounts() error {
	root, err := filepath.Abs(t.root.Name())
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return err
	}
	table, err := os.ReadFile(mountTable)
	if err != nil {
		return err
	}
	t.mounts = []string{}
	for line := range strings.Lines(string(table)) {
		if fields := strings.Split(line, " "); len(fields) > 1 {
			if point, ok := strings.CutPrefix(mountEscapes.Replace(fields[1]), strings.TrimSuffix(root, "/")+"/"); ok {
				t.mounts = append(t.mounts, path.Join("/", point))
			}
		}
	}
	return nil
}
