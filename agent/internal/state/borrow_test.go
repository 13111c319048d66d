package state

import (
	"errors"
	"testing"
)

func TestAnAgentOnTrialChangesNoState(t *testing.T) {
	root := t.TempDir()
	dir, err := Open(root)
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	trial := Borrow(root)
	var first, migrated, kept string
	err = errors.Join(dir.Save("x", "old"), trial.Load("x", &first), trial.Save("x", "new"), trial.Load("x", &migrated))
	if trial.Forget("x") == nil {
		t.Error("it could forget")
	}
	if err = errors.Join(err, dir.Load("x", &kept)); err != nil || first != "old" || migrated != "new" || kept != "old" {
		t.Errorf("the trial read %q and then %q, and the disk has %q (%v)", first, migrated, kept, err)
	}
}
