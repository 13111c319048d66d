package wire

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// HostsTable is the compact form of every node's lines in a hosts file. It is never changed, only succeeded.
type HostsTable struct {
	// ID is a hash of the rest, and 0 for no table.
	ID     uint64 `json:"id,string"`
	Domain string `json:"domain"`
	// Labels are the networks', in the order of a node's lines.
	Labels []string `json:"labels"`
	// Roles has the names of the roles, in the cluster file's order.
	Roles []string `json:"roles,omitempty"`
	// Rows are in the order of their places.
	Rows []HostsRow `json:"rows,omitempty"`
}

// HostsRow is one node.
type HostsRow struct {
	Name string `json:"n"`
	// Role is the position of the node's role in the cluster file. With Index and then Name, it gives the row's place.
	Role  int `json:"r,omitempty"`
	Index int `json:"i,omitempty"`
	// Addresses has that of the node's own name, and then one for each label. One that is not valid gives no line.
	Addresses []netip.Addr `json:"a"`
	// Unlisted takes the place of Addresses for a node that is in no hosts file, and that some firewall must let in.
	Unlisted []netip.Addr `json:"u,omitempty"`
}

// Primary returns the node's address on the primary network, whose label comes last.
func (r HostsRow) Primary() netip.Addr {
	if len(r.Addresses) == 0 {
		return netip.Addr{}
	}
	return r.Addresses[len(r.Addresses)-1]
}

// Digest returns the ID that goes with the table's contents.
func (t HostsTable) Digest() uint64 {
	t.ID = 0
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(t) // a table has a JSON form
	return binary.BigEndian.Uint64(hash.Sum(nil)) | 1
}

// AddressesOf returns every address of a role's nodes, or with EveryRole of all nodes, sorted.
func (t HostsTable) AddressesOf(role string) (all []netip.Addr) {
	position := slices.Index(t.Roles, role)
	for _, row := range t.Rows {
		if role == EveryRole || row.Role == position {
			all = append(append(all, row.Addresses...), row.Unlisted...)
		}
	}
	// A zone is free text, which must not reach a rule.
	all = slices.DeleteFunc(all, func(a netip.Addr) bool { return !a.IsValid() || a.Zone() != "" })
	slices.SortFunc(all, netip.Addr.Compare)
	return slices.Compact(all)
}

// WithUnlisted returns the table with more rows, which give no lines.
func (t HostsTable) WithUnlisted(rows []HostsRow) HostsTable {
	if len(rows) == 0 {
		return t
	}
	t.Rows = slices.Clone(t.Rows)
	for _, row := range rows {
		row.Addresses, row.Unlisted = nil, row.Addresses
		t.Rows = append(t.Rows, row)
	}
	slices.SortFunc(t.Rows, comparePlaces)
	return t
}

// Entries returns the lines of TripleO's hosts_entry, node by node.
func (t HostsTable) Entries() []HostsEntry {
	suffixes := []string{""}
	for _, label := range t.Labels {
		suffixes = append(suffixes, "."+label)
	}
	var entries []HostsEntry
	for _, row := range t.Rows {
		for i, address := range row.Addresses {
			if address.IsValid() && i < len(suffixes) {
				short := row.Name + suffixes[i]
				entries = append(entries, HostsEntry{address, []string{short + "." + t.Domain, short}})
			}
		}
	}
	return entries
}

// hostsChange leads from one table to another. Its table has only the rows that are new or differ.
type hostsChange struct {
	// From is 0 for a change that replaces any table.
	From uint64 `json:"from,string"`
	HostsTable
	Gone []string `json:"gone,omitempty"`
}

// Since returns, as gzipped JSON, the change that turns old into t. With the zero table for old, it fits any.
func (t HostsTable) Since(old HostsTable) []byte {
	left := make(map[string]HostsRow, len(old.Rows))
	for _, row := range old.Rows {
		left[row.Name] = row
	}
	change := hostsChange{From: old.ID, HostsTable: HostsTable{ID: t.ID, Domain: t.Domain, Labels: t.Labels, Roles: t.Roles}}
	for _, row := range t.Rows {
		was, had := left[row.Name]
		if !had || comparePlaces(was, row) != 0 || !slices.Equal(was.Addresses, row.Addresses) || !slices.Equal(was.Unlisted, row.Unlisted) {
			change.Rows = append(change.Rows, row)
		}
		delete(left, row.Name)
	}
	change.Gone = slices.Collect(maps.Keys(left))
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	// Neither fails: the types have a JSON form, and the writer is memory.
	_ = json.NewEncoder(compressor).Encode(change)
	_ = compressor.Close()
	return packed.Bytes()
}

// After returns the table that a change from Since leads to.
func (t HostsTable) After(packed []byte) (HostsTable, error) {
	var change hostsChange
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(reader, MaxDown)).Decode(&change)
	}
	switch {
	case err != nil:
		return t, fmt.Errorf("cannot read a change of the hosts table: %w", err)
	case change.From == 0:
		return change.HostsTable, nil
	case change.From != t.ID:
		return t, fmt.Errorf("got a change of the hosts table %x, and hold %x", change.From, t.ID)
	}
	dropped := map[string]bool{}
	for _, name := range change.Gone {
		dropped[name] = true
	}
	for _, row := range change.Rows {
		dropped[row.Name] = true
	}
	next := change.HostsTable
	for _, row := range t.Rows {
		if !dropped[row.Name] {
			next.Rows = append(next.Rows, row)
		}
	}
	slices.SortFunc(next.Rows, comparePlaces)
	return next, nil
}

func comparePlaces(a, b HostsRow) int {
	return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Index, b.Index), cmp.Compare(a.Name, b.Name))
}

// String returns the entry as a line of a hosts file, without its newline.
func (e HostsEntry) String() string { return e.Address.String() + " " + strings.Join(e.Names, " ") }
