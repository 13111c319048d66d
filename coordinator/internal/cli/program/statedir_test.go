package program

import (
	"errors"
	"os"
	"strings"
	"testing"
)

func TestFindCluster(t *testing.T) {
	for _, c := range []struct{ dirs, name, want string }{
		{"", "", "own/default"},
		{"system/a system/lost+found", "", "system/a"},
		{"own/a", "", "own/a"},
		{"own/a system/b", "b", "system/b"},
		{"system/a", "b", "own/b"},
		{"system/a system/b", "", "there are several clusters here (system/a, system/b)"},
		{"own/a system/a", "a", "there are several clusters here (own/a, system/a)"},
	} {
		t.Chdir(t.TempDir())
		err := errors.Join(os.Mkdir("system", 0o700), os.WriteFile("system/backup.db", nil, 0o600))
		for dir := range strings.FieldsSeq(c.dirs) {
			err = errors.Join(err, os.MkdirAll(dir, 0o700))
		}
		if err != nil {
			t.Fatal(err)
		}
		got, err := findCluster(c.name, []string{"own", "system"})
		if err != nil {
			got, _, _ = strings.Cut(err.Error(), ":")
		}
		if got != c.want {
			t.Errorf("%q among %q: got %q, want %q", c.name, c.dirs, got, c.want)
		}
	}
}
