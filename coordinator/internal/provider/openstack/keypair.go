package openstack

import (
	"context"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
)

// keyPairKey is the key pair that publicKey makes. Its name is its mark, and also its id.
var keyPairKey = keyOf(kindKeyPair, "main")

func (s *survey) listKeyPairs(ctx context.Context) ([]keypairs.KeyPair, error) {
	pages, err := keypairs.List(s.nova, nil).AllPages(ctx)
	if err != nil {
		return nil, err
	}
	return keypairs.ExtractKeyPairs(pages)
}

// publicKeyField has the type and the key, without the comment.
func publicKeyField(line string) plan.Field {
	words := strings.Fields(line)
	return fixed(field("publicKey", strings.Join(words[:min(2, len(words))], " ")))
}

func (s *survey) haveKeyPairs() {
	for k, o := range s.keyPairs.owned() {
		o.Fields = []plan.Field{publicKeyField(k.PublicKey)}
	}
}

func (s *survey) wantKeyPair() {
	if s.cloud.PublicKey == "" {
		return
	}
	s.want(keyPairKey, publicKeyField(s.cloud.PublicKey)).create = func(ctx context.Context) (string, error) {
		options := keypairs.CreateOpts{Name: s.mark.of(keyPairKey), PublicKey: strings.TrimSpace(s.cloud.PublicKey)}
		return s.keyPairs.createID(ctx, keyPairKey, func() (*keypairs.KeyPair, error) { return keypairs.Create(ctx, s.nova, options).Extract() })
	}
}

// keyPairOf always gives the name as the id, so that a new public key replaces no server.
func (s *survey) keyPairOf(role *cluster.Role) (ref, error) {
	switch {
	case role.KeyName != "":
		_, err := s.keyPairs.lookUp(role.KeyName, nil)
		return ref{id: role.KeyName}, err
	case s.cloud.PublicKey != "":
		return ref{key: keyPairKey, id: s.mark.of(keyPairKey)}, nil
	}
	return ref{}, nil
}
