package openstack

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
	"github.com/muster/muster/internal/cluster"
)

// A server records which metadata keys muster set, as short digests, so that those of other software are never removed.
const (
	// keysItem holds the first digests. The rest are in items of the same name with 2, 3 and so on appended.
	keysItem       = ownPrefix + "keys"
	digestLength   = 5
	digestsPerItem = 255 / digestLength
	// maxItems is Nova's default quota of items on one server.
	maxItems = 128

	staleRecord = "its record of what muster set is out of date"
)

func keyDigest(key string) string {
	sum := sha256.Sum256([]byte(key))
	return base64.RawURLEncoding.EncodeToString(sum[:])[:digestLength]
}

func keysItemAt(index int) string {
	if index == 0 {
		return keysItem
	}
	return keysItem + strconv.Itoa(index+1)
}

// keysRecord returns the items that record a spec's keys. A key for which Nova's quota leaves no room is never removed.
func (spec serverSpec) keysRecord() map[string]string {
	room := max(1, maxItems-len(spec.metadata)-len(spec.own)-1) // the generation takes one
	record := map[string]string{}
	for i, key := range slices.Sorted(maps.Keys(spec.metadata)) {
		if index := i / digestsPerItem; index < room {
			record[keysItemAt(index)] += keyDigest(key)
		}
	}
	return record
}

// keysRecordIn returns nothing for a server that the first release made and that has not been updated since.
func keysRecordIn(metadata map[string]string) map[string]string {
	record := map[string]string{}
	for index := 0; metadata[keysItemAt(index)] != ""; index++ {
		record[keysItemAt(index)] = metadata[keysItemAt(index)]
	}
	return record
}

// splitMetadata sorts a server's items into those that muster set or is to set, and the keys of those that others added.
// Without a record, the keys that the spec has dropped count as muster's.
func splitMetadata(metadata, wanted map[string]string, dropped []string) (ours map[string]string, others []string) {
	digests := map[string]bool{}
	for _, item := range keysRecordIn(metadata) {
		for digest := range slices.Chunk([]byte(item), digestLength) {
			digests[string(digest)] = true
		}
	}
	if len(digests) == 0 {
		for _, key := range dropped {
			digests[keyDigest(key)] = true
		}
	}
	ours = map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		_, named := wanted[key]
		switch {
		case strings.HasPrefix(key, ownPrefix):
		case named || digests[keyDigest(key)]:
			ours[key] = metadata[key]
		default:
			others = append(others, key)
		}
	}
	return ours, others
}

// metadataFields quotes the values, to tell an empty one from none.
func metadataFields(metadata map[string]string) []plan.Field {
	set := map[string]string{}
	for key, value := range metadata {
		set[key] = strconv.Quote(value)
	}
	return setFields(metadataPrefix, set)
}

// wantMetadata compares only the items that are muster's.
func (k *serverKind) wantMetadata(w *want, spec serverSpec) {
	w.Fields = append(w.Fields, metadataFields(spec.metadata)...)
	kept := k.found.kept[w.Key]
	if kept == nil {
		return
	}
	metadata := k.table.own[kept.ID].Metadata
	ours, others := splitMetadata(metadata, spec.metadata, k.request.Dropped[spec.node.Role.Name].MetadataKeys)
	kept.Fields = append(kept.Fields, metadataFields(ours)...)
	k.found.compareSet(w, metadataPrefix)
	k.addedItems[kept.ID] = others
	if record := keysRecordIn(metadata); len(record) > 0 && !maps.Equal(record, spec.keysRecord()) && kept.Unfinished == "" {
		kept.Unfinished = staleRecord
	}
}

// mendMetadata changes single items, as writing the whole set would lose one that was added meanwhile.
// A key goes before its record does, and comes together with it, so that a kill leaves none unrecorded.
func (k *serverKind) mendMetadata(ctx context.Context, current *servers.Server, spec serverSpec) error {
	ours, _ := splitMetadata(current.Metadata, spec.metadata, k.request.Dropped[spec.node.Role.Name].MetadataKeys)
	for _, key := range slices.Sorted(maps.Keys(ours)) {
		if _, wanted := spec.metadata[key]; wanted {
			continue
		}
		if err := session.IgnoreGone(servers.DeleteMetadatum(ctx, k.nova.client, current.ID, url.PathEscape(key)).Err); err != nil {
			return err
		}
	}
	items := servers.MetadataOpts{}
	for name := range keysRecordIn(current.Metadata) {
		items[name] = ""
	}
	maps.Copy(items, spec.keysRecord())
	maps.Copy(items, spec.metadata)
	maps.DeleteFunc(items, func(key, value string) bool {
		has, set := current.Metadata[key]
		return set && has == value
	})
	if len(items) == 0 {
		return nil
	}
	return servers.UpdateMetadata(ctx, k.nova.client, current.ID, items).Err
}

func (k *serverKind) noteLosses(losses []*loss) {
	// On a server that no spec describes and that has no record, all that any role names or has dropped counts as muster's.
	var named []string
	for i, role := range k.spec.Roles {
		named = append(named, k.request.Dropped[role.Name].MetadataKeys...)
		named = slices.AppendSeq(named, maps.Keys(k.design.Metadata(cluster.Node{Role: &k.spec.Roles[i]})))
	}
	for _, l := range losses {
		others := k.addedItems[l.ID]
		if v := k.table.own[l.ID]; v != nil && k.wanted.byKey[l.Key] == nil {
			_, others = splitMetadata(v.Metadata, nil, named)
		}
		l.loses("metadata items", others)
	}
}
