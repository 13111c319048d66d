package shared

import "strings"

const agentsPrefix = "agents/"

// Agents implements release.Mirror, so that a daemon which takes over can hand out every agent that a server's user-data names.
type Agents struct{ Keys Keys }

// Names implements release.Mirror.
func (a Agents) Names() ([]string, error) {
	names, err := listObjects(a.Keys, agentsPrefix)
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, agentsPrefix)
	}
	return names, err
}

// Get implements release.Mirror.
func (a Agents) Get(name string) ([]byte, error) {
	contents, _, err := getObject(a.Keys, agentsPrefix+name)
	return contents, err
}

// Put implements release.Mirror.
func (a Agents) Put(name string, contents []byte) error {
	_, err := putObject(a.Keys, agentsPrefix+name, contents)
	return err
}

// Delete implements release.Mirror.
func (a Agents) Delete(name string) error { return deleteObject(a.Keys, agentsPrefix+name) }
