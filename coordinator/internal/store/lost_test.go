package store

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/coordinator/internal/pki"
)

func TestALostFileTakesNoWritesAndCanStillBeCopied(t *testing.T) {
	for how, lose := range map[string]func(path string) error{
		"deleted":  os.Remove,
		"moved":    func(path string) error { return os.Rename(path, path+".old") },
		"replaced": func(path string) error { return errors.Join(os.Remove(path), create(path)) },
	} {
		t.Run(how, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), FileName)
			s, _, err := Open(path)
			if err != nil {
				t.Fatal(err)
			}
			defer s.Close()
			if err := errors.Join(s.Write(Contents{Secrets: &pki.Secrets{ClusterID: "id"}}), lose(path)); err != nil {
				t.Fatal(err)
			}
			if err := s.Write(Contents{}); !errors.Is(err, ErrLost) {
				t.Errorf("a write gave %v", err)
			}
			snapshot, _, err := s.Snapshot()
			if err := errors.Join(err, os.WriteFile(path+".copy", snapshot, 0o600)); err != nil {
				t.Fatal(err)
			}
			copied, contents, err := Open(path + ".copy")
			if err != nil {
				t.Fatal(err)
			}
			defer copied.Close()
			if contents.Secrets == nil || contents.Secrets.ClusterID != "id" {
				t.Errorf("the copy holds %+v", contents.Secrets)
			}
		})
	}
}
