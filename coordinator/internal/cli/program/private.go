package program

import (
	"io"
	"os"
)

// KeepPrivate closes a file that the shell has made for a command's output to all but its owner.
func KeepPrivate(out io.Writer) error {
	file, ok := out.(*os.File)
	if !ok {
		return nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Mode().Perm()&0o077 == 0 {
		return err
	}
	return file.Chmod(0o600)
}
