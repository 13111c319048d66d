package openstack

import (
	"context"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/internal/cluster"
)

const kindKeyPair = "key-pair"

// keyPairKey is the key pair that publicKey makes. Its name is its mark, and also its id.
var keyPairKey = keyOf(kindKeyPair, "main")

// keyPairKind makes the key pair, or looks up the one that a role names.
type keyPairKind struct {
	*scope
	table *table[keypairs.KeyPair]
}

func newKeyPairs(s *scope) *keyPairKind {
	return &keyPairKind{s, declare(&table[keypairs.KeyPair]{
		service: s.nova, path: "os-keypairs", kinds: []string{kindKeyPair},
		identify: func(k *keypairs.KeyPair) identity { return identity{k.Name, k.Name, k.Name} },
		list: func(ctx context.Context) ([]keypairs.KeyPair, error) {
			pages, err := keypairs.List(s.nova.client, nil).AllPages(ctx)
			if err != nil {
				return nil, err
			}
			return keypairs.ExtractKeyPairs(pages)
		},
	})}
}

func (k *keyPairKind) list(ctx context.Context) error { return k.table.load(ctx) }

// publicKeyField has the type and the key, without the comment.
func publicKeyField(line string) plan.Field {
	words := strings.Fields(line)
	return fixed(field("publicKey", strings.Join(words[:min(2, len(words))], " ")))
}

func (k *keyPairKind) describe() {
	for pair, o := range k.table.owned(kindKeyPair) {
		o.Fields = []plan.Field{publicKeyField(pair.PublicKey)}
	}
}

func (k *keyPairKind) want() error {
	if k.cloud.PublicKey == "" {
		return nil
	}
	k.wanted.add(keyPairKey, publicKeyField(k.cloud.PublicKey)).create = func(ctx context.Context) (string, error) {
		options := keypairs.CreateOpts{Name: k.mark.of(keyPairKey), PublicKey: strings.TrimSpace(k.cloud.PublicKey)}
		return k.table.createID(ctx, keyPairKey, func() (*keypairs.KeyPair, error) { return keypairs.Create(ctx, k.nova.client, options).Extract() })
	}
	return nil
}

// keyPairName returns that of the key pair which a role's servers get, if any.
func keyPairName(s *scope, role *cluster.Role) string {
	if role.KeyName == "" && s.cloud.PublicKey != "" {
		return s.mark.of(keyPairKey)
	}
	return role.KeyName
}

// of always gives the name as the id, so that a new public key replaces no server.
func (k *keyPairKind) of(role *cluster.Role) (ref, error) {
	switch {
	case role.KeyName != "":
		_, err := k.table.lookUp(role.KeyName, nil)
		return ref{id: role.KeyName}, err
	case k.cloud.PublicKey != "":
		return ref{key: keyPairKey, id: k.mark.of(keyPairKey)}, nil
	}
	return ref{}, nil
}
