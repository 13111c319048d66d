package tree

import (
	"errors"
	"os"
	"testing"
)

func TestMountPointsAreNotReplaced(t *testing.T) {
	root := t.TempDir()
	defer func(old string) { mountTable = old }(mountTable)
	mountTable = root + "/mounts"
	err := errors.Join(os.MkdirAll(root+"/var/my data/sub", 0o755), os.Mkdir(root+"/var/my", 0o755),
		os.WriteFile(mountTable, []byte("/dev/vdb "+root+`/var/my\040data xfs rw 0 0`+"\n"), 0o644))
	if err != nil {
		t.Fatal(err)
	}
	files, err := Open(root)
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	for name, refused := range map[string]bool{"/var": true, "/var/my data": true, "/var/my data/sub": false, "/var/my": false} {
		for _, node := range []Node{{Kind: Symlink, Target: "/srv"}, {Kind: File, Data: []byte{}}, {}} {
			files.Reset()
			if err := files.Put(name, node); (err != nil) != refused {
				t.Errorf("a %q at %s: %v", node.Kind, name, err)
			}
		}
	}
	if err := files.Put("/var/my data", Node{Kind: Dir, Mode: 0o700}); err != nil {
		t.Errorf("a new mode for the mount point: %v", err)
	}
}
