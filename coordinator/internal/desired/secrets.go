package desired

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/pkg/client"
)

// SecretValues returns the value of each of the spec's secrets, by name.
func (s State) SecretValues() map[string][]byte {
	values := map[string][]byte{}
	if !s.Live() {
		return values
	}
	for name, secret := range s.Spec().Secrets {
		if secret.Generate > 0 {
			values[name] = s.Generated[name]
		} else {
			values[name] = s.Bundle.SecretValue(secret)
		}
	}
	return values
}

func generate(size int) []byte {
	random := make([]byte, size)
	rand.Read(random)
	return hex.AppendEncode(nil, random)
}

// generatedUnder returns Generated for the State that succeeds this one. It makes only the values that are missing.
func (s State) generatedUnder(next *cluster.Spec) map[string][]byte {
	var values map[string][]byte
	for name, secret := range next.Secrets {
		if secret.Generate == 0 {
			continue
		}
		if values == nil {
			values = map[string][]byte{}
		}
		values[name] = s.Generated[name]
		if len(values[name]) != hex.EncodedLen(secret.Generate) {
			values[name] = generate(secret.Generate)
		}
	}
	return values
}

// retiredUnder returns Retired for the State that succeeds this one.
func (s State) retiredUnder(next State) [][]byte {
	const kept = 32
	retired, before, after := slices.Clone(s.Retired), s.SecretValues(), next.SecretValues()
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if !bytes.Equal(before[name], after[name]) {
			retired = append(retired, before[name])
		}
	}
	return retired[max(0, len(retired)-kept):]
}

// Rotated returns the State in which a generated secret has a new value.
func (s State) Rotated(name string) (State, error) {
	secret, known := s.Spec().Secrets[name]
	switch {
	case !known:
		return s, api.WithKind(client.ErrNotFound, fmt.Errorf("there is no secret %q: muster config lists them", name))
	case secret.File != "":
		return s, fmt.Errorf("the secret %s comes from %s: put the new value there, and run muster apply", name, secret.File)
	case secret.Env != "":
		return s, fmt.Errorf("the secret %s comes from the variable %s: set that to the new value, and run muster apply", name, secret.Env)
	}
	next := s
	next.Generated = maps.Clone(s.Generated)
	next.Generated[name] = generate(secret.Generate)
	next.Retired = s.retiredUnder(next)
	return next, nil
}

// secretChanges lists the secrets that stay, and get another value.
func secretChanges(from, to State) (changes []plan.Change) {
	before, after := from.SecretValues(), to.SecretValues()
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if was, had := before[name]; had && !bytes.Equal(was, after[name]) {
			changes = append(changes, plan.Change{Action: plan.Update, Key: plan.Key{Kind: "secret", Name: name}, Reason: "it gets a new value"})
		}
	}
	return changes
}
