package sharedtest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/muster/muster/coordinator/internal/shared"
	"github.com/muster/muster/coordinator/internal/store"
)

// Elect begins a term on the same keys. It ends the last one without that being told, as the end of a frozen daemon's lease does.
type Elect func() shared.Keys

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Contract tests empty keys.
func Contract(t *testing.T, elect Elect) {
	first := elect()
	large := bytes.Repeat([]byte{7}, shared.MaxValue)
	var want []string
	for i := range 150 { // more than a page
		want = append(want, fmt.Sprintf("a/%03d", i))
		must(t, first.Put(want[i], []byte{byte(i)}))
	}
	must(t, errors.Join(first.Put("a0", large), first.Put("a", nil), first.Delete("a/148", "a/149"), first.Trim()))
	want = slices.Delete(want, 148, 149)

	second := elect()
	for name, err := range map[string]error{"put": first.Put("a/late", nil), "delete": first.Delete("a", "b")} {
		if !errors.Is(err, shared.ErrDeposed) {
			t.Errorf("an earlier term's %s gave %v", name, err)
		}
	}
	if listed, err := second.List("a/"); err != nil || !slices.Equal(listed, want) {
		t.Errorf("the keys are %v (%v), want %v", listed, err, want)
	}
	values := map[string][]byte{}
	must(t, second.Scan("a", func(key string, value []byte) { values[key] = value }))
	if len(values) != len(want)+2 || !bytes.Equal(values["a0"], large) || !bytes.Equal(values["a/149"], []byte{149}) {
		t.Errorf("a scan gave %d keys, and a/149 is %v", len(values), values["a/149"])
	}

	second.End(errors.New("the test says so"))
	if err := second.Put("a/late", nil); !errors.Is(err, shared.ErrDeposed) {
		t.Errorf("a put after the end gave %v", err)
	}
}

// Opener returns what opens the store in some keys, each time as a new leader.
func Opener(elect Elect) func() (*store.Store, store.Contents, error) {
	return func() (*store.Store, store.Contents, error) {
		journal, err := shared.OpenJournal(elect())
		if err != nil {
			return nil, store.Contents{}, err
		}
		return store.OpenJournal(journal)
	}
}
