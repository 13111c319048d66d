package release

import (
	"os"
	"path"
	"path/filepath"
)

// Paths lists what a backup takes of a state directory. The index comes first, so that it names no file that is left out.
// Earlier releases are included: a server's user-data may name any.
func Paths(stateDir string) ([]string, error) {
	paths := []string{indexName}
	entries, err := os.ReadDir(filepath.Join(stateDir, filesName))
	for _, entry := range entries {
		if validDigest.MatchString(entry.Name()) {
			paths = append(paths, path.Join(filesName, entry.Name()))
		}
	}
	return paths, err
}

// Owns reports whether Paths could list a name.
func Owns(name string) bool {
	dir, digest := path.Split(name)
	return name == indexName || (dir == filesName+"/" && validDigest.MatchString(digest))
}

// Kept reports whether a daemon has kept its releases in a state directory.
func Kept(stateDir string) bool {
	_, err := os.Stat(filepath.Join(stateDir, indexName))
	return err == nil
}
