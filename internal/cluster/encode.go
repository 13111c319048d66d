package cluster

import (
	"encoding/json"
	"fmt"

	"github.com/muster/muster/internal/yamldoc"
)

// YAML returns a cluster file that parses back to an equal Spec.
func (s *Spec) YAML() ([]byte, error) {
	// Going through JSON gives the file and the API the same keys, in the same order.
	data, err := json.Marshal(s)
	if err != nil {
		return nil, fmt.Errorf("cannot write the cluster file: %w", err)
	}
	node, err := yamldoc.FromJSON(data)
	if err == nil {
		data, err = yamldoc.Write(node)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write the cluster file: %w", err)
	}
	return data, nil
}
