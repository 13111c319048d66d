package ignconfig

import "github.com/coreos/ignition/v2/config/v3_5/types"

// DropSpecialBits takes the setuid, setgid and sticky bits out of a config's modes, in place, and returns the paths
// that had any. Parse does so before spec 3.6, so that in a merge each mode keeps the meaning of its own spec.
func DropSpecialBits(config types.Config) (paths []string) {
	drop := func(path string, mode *int) {
		if mode != nil && *mode > 0o777 {
			*mode &= 0o777
			paths = append(paths, path)
		}
	}
	for _, directory := range config.Storage.Directories {
		drop(directory.Path, directory.Mode)
	}
	for _, file := range config.Storage.Files {
		drop(file.Path, file.Mode)
	}
	return paths
}
