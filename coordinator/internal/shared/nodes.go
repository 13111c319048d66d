package shared

import "os"

const nodesKey = "nodes"

// NodesDir returns the state directory that has the cluster's process nodes: that of its first leader, if it is on this machine.
// Or else a standby beside it would find none, and make each a second time.
func NodesDir(keys Keys, own string) (string, error) {
	var first string
	if err := keys.Scan(nodesKey, func(_ string, path []byte) { first = string(path) }); err != nil {
		return "", err
	}
	if _, err := os.Stat(first); err == nil {
		return first, nil
	}
	return own, keys.Put(nodesKey, []byte(own))
}
