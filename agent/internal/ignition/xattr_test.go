package ignition_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAnAppendKeepsTheACLAndAttributes(t *testing.T) {
	// This is user::rw- user:1234:rw- group::--- mask::rw- other::---. Without it, the mode 0660 would let the group in.
	acl, err := hex.DecodeString("02000000" + "01000600ffffffff" + "02000600d2040000" +
		"04000000ffffffff" + "10000600ffffffff" + "20000000ffffffff")
	must(t, err)
	for name, value := range map[string][]byte{"system.posix_acl_access": acl, "user.origin": []byte("image")} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			file := filepath.Join(root, "conf")
			must(t, os.WriteFile(file, []byte("first\n"), 0o600))
			err := unix.Setxattr(file, name, value, 0)
			if errors.Is(err, unix.ENOTSUP) {
				t.Skip("the temporary directory's file system has no such attributes")
			}
			must(t, err)
			mustApply(t, root, spec3(`"storage": {"files": [{"path": "/conf", "append": [`+source("second\n")+`]}]}`))

			contents, err := os.ReadFile(file)
			must(t, err)
			kept := make([]byte, len(value))
			_, err = unix.Getxattr(file, name, kept)
			if err != nil || !bytes.Equal(kept, value) || string(contents) != "first\nsecond\n" {
				t.Errorf("the file holds %q, and its attribute is %x (%v)", contents, kept, err)
			}
		})
	}
}
