package ignition

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/agent/internal/ignition/fetch"
)

// appended names the pieces that were added to one file.
type appended struct {
	Done []string `json:"done,omitempty"`
	// Last were about to be added to a file whose digest was Before. If it still is, they never were.
	Last   []string `json:"last"`
	Before string   `json:"before"`
}

// added returns the keys of the pieces that were added to a file that now has this digest.
func (a appended) added(sum string) []string {
	if sum == a.Before {
		return slices.Clone(a.Done)
	}
	return slices.Concat(a.Done, a.Last)
}

// pieceKeys names each piece by its digest, and by how often it has come so far.
func pieceKeys(pieces [][]byte) []string {
	keys, repeats := make([]string, len(pieces)), map[string]int{}
	for i, piece := range pieces {
		sum := digest(piece)
		repeats[sum]++
		keys[i] = fmt.Sprintf("%s#%d", sum, repeats[sum])
	}
	return keys
}

// extend returns current with each piece added that an earlier run did not add, or that has since been taken out.
func (l *ledger) extend(name string, current []byte, pieces [][]byte) []byte {
	next := appended{Before: digest(current)}
	next.Done = l.Appends[name].added(next.Before)
	result := append([]byte{}, current...)
	for i, key := range pieceKeys(pieces) {
		if len(pieces[i]) == 0 || slices.Contains(next.Done, key) && bytes.Contains(current, pieces[i]) {
			continue
		}
		next.Done = slices.DeleteFunc(next.Done, func(done string) bool { return done == key })
		next.Last, result = append(next.Last, key), append(result, pieces[i]...)
	}
	if len(next.Last) > 0 {
		l.planned[name] = next
	}
	return result
}

// cutDroppedPieces takes out of others' files what only the previous config appended, such as a key or a sudo rule.
func (p *pruner) cutDroppedPieces(previous map[string]fetch.Contents) {
	for _, as := range slices.Sorted(maps.Keys(previous)) {
		if before := previous[as]; before.Data == nil && len(before.Append) > 0 && p.bundle.Files[as].Data == nil {
			p.remarks.check(as, p.cutPieces(as, before.Append))
		}
	}
}

func (p *pruner) cutPieces(as string, pieces [][]byte) error {
	keys, kept := pieceKeys(pieces), pieceKeys(p.bundle.Files[as].Append)
	dropped := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return slices.Contains(kept, key) })
	if len(dropped) == 0 {
		return nil
	}
	name, err := p.tree.Resolve(as)
	if err != nil {
		return err
	}
	node, err := p.tree.Stat(name)
	if err != nil {
		return err
	}
	current, err := p.tree.Read(name)
	if err != nil || current == nil {
		return err
	}
	p.cut[name] = dropped
	sum := digest(current)
	if before, begun := p.ledger.Cutting[name]; begun && before != sum {
		return nil
	}
	p.ledger.Cutting[name] = sum
	entry := p.ledger.Appends[name]
	added := entry.added(sum)
	node.Data, node.Edited = append([]byte{}, current...), true
	for i, piece := range slices.Backward(pieces) {
		at := entry.findPiece(node.Data, piece)
		if at >= 0 && slices.Contains(dropped, keys[i]) && slices.Contains(added, keys[i]) {
			node.Data = slices.Delete(node.Data, at, at+len(piece))
		}
	}
	return p.tree.Put(name, node)
}

// findPiece returns where a piece stands in a file, or -1. Unless the file is just as the last append left it, only
// whole lines count: part of a line may be someone else's, or commented out.
func (a appended) findPiece(data, piece []byte) int {
	if rest, isLast := bytes.CutSuffix(data, piece); isLast && digest(rest) == a.Before {
		return len(rest)
	}
	atBreak := func(i int) bool { return i == 0 || i == len(data) || data[i-1] == '\n' || data[i] == '\n' }
	for limit := len(data); limit >= len(piece); {
		at := bytes.LastIndex(data[:limit], piece)
		if at < 0 || atBreak(at) && atBreak(at+len(piece)) {
			return at
		}
		limit = at + len(piece) - 1
	}
	return -1
}

// forgetCutPieces comes after the writes.
func (l *ledger) forgetCutPieces(cut map[string][]string) {
	for name, dropped := range cut {
		if entry, known := l.Appends[name]; known {
			gone := func(key string) bool { return slices.Contains(dropped, key) }
			// Last was added by now, or never will be.
			l.Appends[name] = appended{Done: slices.DeleteFunc(slices.Concat(entry.Done, entry.Last), gone)}
		}
	}
	clear(l.Cutting)
}
