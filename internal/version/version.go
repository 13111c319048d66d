// Package version names this build.
package version

import "runtime/debug"

// Version is set by the linker; see the Makefile. After "go install" it is the module's.
var Version = "devel"

func init() {
	if info, ok := debug.ReadBuildInfo(); ok && Version == "devel" && info.Main.Version != "" && info.Main.Version != "(devel)" {
		Version = info.Main.Version
	}
}
