package store

import (
	"bytes"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/pki"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/roster"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var kept, dropped = plan.Key{Kind: "port", Name: "a/ctlplane"}, plan.Key{Kind: plan.Server, Name: "b"}

func filled(t *testing.T) (string, Contents) {
	path := filepath.Join(t.TempDir(), "muster.db")
	s, _, err := Open(path)
	must(t, err)
	defer s.Close()
	contents := Contents{Secrets: &pki.Secrets{ClusterID: "id"}, Desired: &desired.State{Revision: 3, Served: map[setting.Kind][]byte{"a": []byte("config")}}, Work: &Work{Pending: true, Deletions: []string{"x"}},
		Shared: &cluster.SharedIPs{"virtual IP api": {Address: netip.MustParseAddr("10.213.1.9")}}, Nodes: []roster.Record{{Name: "a", Generation: 2}},
		Resources: map[plan.Key]string{kept: "1", dropped: "2"}}
	must(t, s.Write(contents))
	must(t, s.Write(Contents{Resources: map[plan.Key]string{dropped: ""}}))
	delete(contents.Resources, dropped)
	return path, contents
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	path, want := filled(t)
	s, got, err := Open(path)
	must(t, err)
	defer s.Close()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the store is %v (%v), want mode 0600", info.Mode(), err)
	}
	if _, _, err := Open(path); !errors.Is(err, ErrInUse) {
		t.Errorf("a second Open gave %v", err)
	}
}

func TestUnreadableStoreIsRefusedAndLeftAlone(t *testing.T) {
	edit := func(bucket, key []byte, value string) func(*testing.T, string) {
		return func(t *testing.T, path string) {
			db, err := bolt.Open(path, 0o600, nil)
			must(t, err)
			defer db.Close()
			must(t, db.Update(func(tx *bolt.Tx) error { return tx.Bucket(bucket).Put(key, []byte(value)) }))
		}
	}
	rewrite := func(change func([]byte) []byte) func(*testing.T, string) {
		return func(t *testing.T, path string) {
			data, err := os.ReadFile(path)
			must(t, err)
			must(t, os.WriteFile(path, change(data), 0o600))
		}
	}
	page := os.Getpagesize()
	for name, test := range map[string]struct {
		damage func(*testing.T, string)
		says   string
	}{
		"a newer format":   {edit(metaBucket, formatKey, "3"), "run the newer muster"},
		"a damaged record": {edit(nodesBucket, []byte("a"), "{"), "damaged"},
		"another's id":     {edit(resourcesBucket, []byte("port/a/ctlplane"), "7"), "checksum"},
		"an empty file":    {rewrite(func([]byte) []byte { return nil }), "it is empty"},
		"another file":     {rewrite(func([]byte) []byte { return bytes.Repeat([]byte("text\n"), 5000) }), "cannot read"},
		"damaged pages":    {rewrite(func(data []byte) []byte { clear(data[2*page:]); return data }), "damaged"},
		"a file cut short": {rewrite(func(data []byte) []byte { return data[:2*page] }), "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			path, _ := filled(t)
			test.damage(t, path)
			before, err := os.ReadFile(path)
			must(t, err)
			if _, _, err := Open(path); err == nil || !strings.Contains(err.Error(), test.says) || !strings.Contains(err.Error(), path) {
				t.Errorf("got %v", err)
			}
			if after, err := os.ReadFile(path); err != nil || !bytes.Equal(before, after) {
				t.Errorf("the file changed (%v)", err)
			}
		})
	}
}

func TestAFlippedBitIsRefusedOrHarmless(t *testing.T) {
	path, want := filled(t)
	whole, err := os.ReadFile(path)
	must(t, err)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	defer file.Close()
	refused := 0
	// The first two pages are bbolt's own. It takes a damaged one for a write that was cut off, and uses the other.
	for at := 2 * os.Getpagesize(); at < len(whole); at++ {
		if whole[at] < ' ' { // the rest is keys and values
			continue
		}
		_, err := file.WriteAt([]byte{whole[at] ^ 1}, int64(at))
		must(t, err)
		s, got, err := Open(path)
		_, mendErr := file.WriteAt(whole[at:at+1], int64(at))
		must(t, mendErr)
		if errors.Is(err, ErrInUse) {
			t.Fatalf("byte %d: an earlier Open kept the file", at)
		} else if err != nil {
			refused++
			continue
		}
		must(t, s.Close())
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("byte %d: got %+v, want %+v", at, got, want)
		}
	}
	if refused < 100 {
		t.Errorf("only %d flips were refused", refused)
	}
}
