package planner

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/muster/muster/coordinator/internal/desired"
	"github.com/muster/muster/coordinator/internal/plan"
)

// seal gives a plan its digest. That covers the values which the plan hides, so it has a key: no reader can test a guess at one.
func (m *Planner) seal(_ context.Context, p *proposal) error {
	if !p.request.Digest {
		return nil
	}
	_, existing := p.view.Resources()
	var ids []string
	for _, resource := range existing {
		ids = append(ids, fmt.Sprint(resource.Key, " ", resource.ID, " ", resource.Generation))
	}
	var changes []string
	for _, change := range p.view.Changes {
		changes = append(changes, fmt.Sprint(change.Verb(), change.Key, change.ID, change.Fields))
	}
	hash := hmac.New(sha256.New, m.State.CA.DigestKey())
	// Files can be large, and have digests of their own.
	digests := func(contents []byte) []byte {
		sum := sha256.Sum256(contents)
		return sum[:]
	}
	request := p.request
	request.Bundle, request.Orphans = nil, nil
	next := desired.State{Bundle: p.next.Bundle}.MapFiles(digests)
	parts := []any{request, next, p.Revision, p.Changes, plan.JoinIDs(changes...), plan.JoinIDs(ids...), plan.JoinIDs(p.work.Deletions...)}
	if err := json.NewEncoder(hash).Encode(parts); err != nil {
		return err
	}
	p.Digest = hex.EncodeToString(hash.Sum(nil))
	return nil
}
