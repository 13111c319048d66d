package vault

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestRetention(t *testing.T) {
	now := time.Date(2027, 3, 10, 12, 0, 0, 0, time.UTC)
	hoursAgo := []int{0, 1, 2, 3, 13, 14, 24 * 30, 24*30 + 1, 24 * 60}
	var entries []Entry
	for _, hours := range hoursAgo {
		entries = append(entries, Entry{Taken: now.Add(-time.Duration(hours) * time.Hour)})
	}
	for keep, want := range map[Retention][]int{
		{Last: 1}:           {0},
		{Last: 2, Days: 3}:  {0, 1, 13, 24 * 30},
		{Last: 6, Days: 1}:  {0, 1, 2, 3, 13, 14},
		{Last: 20, Days: 0}: hoursAgo,
	} {
		expired := keep.Expired(entries)
		kept := slices.DeleteFunc(slices.Clone(hoursAgo), func(hours int) bool {
			return slices.Contains(expired, Entry{Taken: now.Add(-time.Duration(hours) * time.Hour)})
		})
		if !slices.Equal(kept, want) {
			t.Errorf("%+v keeps those of %v hours ago, want %v", keep, kept, want)
		}
	}
}

func TestTheNewestIsOfOneCluster(t *testing.T) {
	v, err := At(t.TempDir()+"/new", "")
	if err != nil {
		t.Fatal(err)
	}
	put := func(name string) {
		if err := v.Put(t.Context(), name, nil); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := Newest(t.Context(), v); err == nil || !strings.Contains(err.Error(), "has no scheduled backup") {
		t.Errorf("with none: %v", err)
	}
	newer := Entry{"a-1", strings.Repeat("f", 16), time.Date(2027, 1, 2, 3, 4, 5, 6e6, time.UTC), "00000000"}
	older, other := newer, newer
	older.Taken, older.Mark = newer.Taken.Add(-time.Millisecond), "ffffffff"
	other.ClusterID = strings.Repeat("0", 16)
	for _, name := range []string{newer.Name(), older.Name(), "notes.txt", "." + newer.Name() + "1234"} {
		put(name)
	}
	if got, err := Newest(t.Context(), v); got != newer || err != nil {
		t.Errorf("got %+v (%v), want %+v", got, err, newer)
	}
	put(other.Name())
	if _, err := Newest(t.Context(), v); err == nil || !strings.Contains(err.Error(), newer.Name()) || !strings.Contains(err.Error(), other.Name()) {
		t.Errorf("with two clusters: %v", err)
	}
}
