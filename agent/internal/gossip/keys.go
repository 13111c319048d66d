package gossip

import (
	"bytes"
	"errors"
	"slices"
)

// SetKeys changes the keys while the node gossips. It encrypts with the first.
func (g *Gossip) SetKeys(keys [][]byte) error {
	if len(keys) == 0 {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := errors.Join(g.keyring.AddKey(keys[0]), g.keyring.UseKey(keys[0])); err != nil {
		return err
	}
	withdrawn := func(held []byte) bool {
		return !slices.ContainsFunc(keys, func(key []byte) bool { return bytes.Equal(key, held) })
	}
	// Only the last can go safely: for any other, memberlist shifts a slice that its readers hold.
	for held := g.keyring.GetKeys(); slices.ContainsFunc(held, withdrawn); held = g.keyring.GetKeys() {
		if err := g.keyring.RemoveKey(held[len(held)-1]); err != nil {
			return err
		}
	}
	for _, key := range keys[1:] {
		if err := g.keyring.AddKey(key); err != nil {
			return err
		}
	}
	g.rejoin.Ring() // a node that was behind can now be heard
	return nil
}
