package shared_test

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/shared"
	"github.com/muster/muster/coordinator/internal/shared/sharedtest"
	"github.com/muster/muster/coordinator/internal/store"
	"github.com/muster/muster/coordinator/internal/store/storetest"
	"github.com/muster/muster/internal/setting"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func elections() sharedtest.Elect {
	etcd := new(sharedtest.Etcd)
	return func() shared.Keys { return etcd.Elect() }
}

func TestTheFakeKeepsTheContracts(t *testing.T) {
	sharedtest.Contract(t, elections())
	storetest.Contract(t, sharedtest.Opener(elections()))
}

// revision has a file of several chunks. With the one before it, it makes a journal long.
func revision(number int) store.Contents {
	file := make([]byte, 1200<<10)
	_, _ = rand.NewChaCha8([32]byte{byte(number)}).Read(file)
	return store.Contents{Desired: &desired.State{Revision: number, Served: map[setting.Kind][]byte{"a": file}}}
}

// failing refuses one change, and with dies ends the term there.
type failing struct {
	shared.Keys
	left *int
	dies bool
}

func (f failing) fail() error {
	*f.left--
	if *f.left != 0 {
		return nil
	} else if f.dies {
		f.End(nil)
	}
	return errors.New("refused")
}

func (f failing) Put(key string, value []byte) error {
	if err := f.fail(); err != nil {
		return err
	}
	return f.Keys.Put(key, value)
}

func (f failing) Delete(from, to string) error {
	if err := f.fail(); err != nil {
		return err
	}
	return f.Keys.Delete(from, to)
}

func TestTheNextLeaderReadsWhatWasConfirmedWhicheverCallFails(t *testing.T) {
	for _, dies := range []bool{false, true} {
		calls := 0
		for left := -1; left <= 0; {
			calls++
			elect := elections()
			left = -1
			db, _, err := sharedtest.Opener(func() shared.Keys { return failing{elect(), &left, dies} })()
			must(t, err)
			left = calls
			confirmed := 0
			for number, contents := range []store.Contents{revision(1), revision(2), {Desired: &desired.State{Revision: 3}}} {
				if db.Write(contents) == nil {
					confirmed = number + 1
				}
			}
			must(t, db.Close())
			db, got, err := sharedtest.Opener(elect)()
			must(t, errors.Join(err, db.Close()))
			if (got.Desired == nil) != (confirmed == 0) || (confirmed > 0 && got.Desired.Revision != confirmed) {
				t.Fatalf("call %d fails (and ends the term: %t), and revision %d is not what is read", calls, dies, confirmed)
			}
		}
		if calls < 12 {
			t.Errorf("%d calls cannot have had two large changes and a restart", calls)
		}
	}
}

func TestAJournalDoesNotGrowWithItsChanges(t *testing.T) {
	elect := elections()
	db, _, err := sharedtest.Opener(elect)()
	must(t, err)
	defer db.Close()
	for number := range 16 {
		must(t, db.Write(revision(number)))
	}
	size := 0
	must(t, elect().Scan("", func(_ string, value []byte) { size += len(value) }))
	if size > 8<<20 {
		t.Errorf("a store of little over 1 MiB takes %d MiB", size>>20)
	}
}

func TestADamagedJournalIsRefused(t *testing.T) {
	const first = "change/00000000000000000001/"
	for name, damage := range map[string]func(shared.Keys) error{
		"a change has gone": func(k shared.Keys) error { return k.Delete(first, first+"9") },
		"a chunk has gone":  func(k shared.Keys) error { return k.Delete(first+"000001", first+"000002") },
		"a chunk differs":   func(k shared.Keys) error { return k.Put(first+"000001", make([]byte, shared.MaxValue-4)) },
		"the file has gone": func(k shared.Keys) error { return k.Delete("file/", "file0") },
	} {
		elect := elections()
		db, _, err := sharedtest.Opener(elect)()
		must(t, err)
		must(t, errors.Join(db.Write(revision(1)), db.Write(store.Contents{}), db.Close(), damage(elect())))
		if _, _, err := sharedtest.Opener(elect)(); !errors.Is(err, store.ErrDamaged) || !strings.Contains(err.Error(), "etcd://fake") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
