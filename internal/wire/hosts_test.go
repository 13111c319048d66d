package wire

import (
	"bytes"
	"compress/gzip"
	"net/netip"
	"reflect"
	"testing"
)

func FuzzHostsChange(f *testing.F) {
	f.Add(`{"from": "1", "id": "2", "domain": "test", "labels": ["x"], "rows": [{"n": "b", "i": 1, "a": ["10.213.0.2", "", "::1"]}], "gone": ["a"]}`)
	f.Add(`{"from": "7"}`)
	f.Fuzz(func(t *testing.T, change string) {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write([]byte(change)) // the writer is memory
		_ = w.Close()
		held := HostsTable{ID: 1, Rows: []HostsRow{{Name: "a", Addresses: []netip.Addr{netip.MustParseAddr("10.213.0.1")}}}}
		next, err := held.After(packed.Bytes())
		if err != nil && !reflect.DeepEqual(next, held) {
			t.Fatalf("a refused change leaves %+v", next)
		}
		if again, err := held.After(next.Since(HostsTable{})); err != nil || !reflect.DeepEqual(again.Entries(), next.Entries()) {
			t.Fatalf("%+v arrives as %+v (%v)", next, again, err)
		}
	})
}
