package wire

import (
	"crypto/x509"
	"fmt"
	"strconv"
	"strings"
)

// The names to verify when connecting. The root is the cluster's own, so they mean the same at any address.
const (
	// CoordinatorName is in the coordinator's certificate alone.
	CoordinatorName = "coordinator.muster.internal"
	// EndpointName is in the certificates of bootstrap nodes alone. Only those nodes can act as servers.
	EndpointName = "endpoint.muster.internal"
)

// Identity is one life of a node.
type Identity struct {
	Node       string `json:"node"`
	Generation uint64 `json:"generation"`
}

// String returns the member name in gossip, which is also the common name of the node's certificate.
func (id Identity) String() string { return id.Node + "#" + strconv.FormatUint(id.Generation, 10) }

// ParseIdentity reverses String.
func ParseIdentity(s string) (Identity, error) {
	node, number, _ := strings.Cut(s, "#")
	generation, err := strconv.ParseUint(number, 10, 64)
	if err != nil || node == "" {
		return Identity{}, fmt.Errorf("%q does not name a node and its generation", s)
	}
	return Identity{node, generation}, nil
}

// IdentityOf returns the node that a certificate names.
func IdentityOf(certificate *x509.Certificate) (Identity, error) {
	return ParseIdentity(certificate.Subject.CommonName)
}
