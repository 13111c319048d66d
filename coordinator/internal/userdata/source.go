package userdata

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

var sourceFormat = text.NewPattern(`^[a-z]+ [\w.+~-]+ \S+(\n\w+ (binary|rpm|deb) [0-9a-f]{64})+$`)

// agentSource returns the file from which install.sh picks what suits the node.
func agentSource(in Input) (string, error) {
	var source strings.Builder
	fmt.Fprintf(&source, "%s %s https://%s%s", cmp.Or(in.AgentFrom, cluster.FromCoordinator), in.Agent.Version, in.Config.Coordinator, wire.AgentPath)
	for _, arch := range in.Agent.Architectures() {
		files := in.Agent.Files[arch]
		if in.AgentFrom == cluster.FromRepository && files.RPM == "" && files.Deb == "" {
			return "", errors.New("agentFrom is repository, but the cluster's agent came from no package: install muster from one, or remove agentFrom")
		}
		for _, file := range [][2]string{{"binary", files.Binary}, {"rpm", files.RPM}, {"deb", files.Deb}} {
			if file[1] != "" {
				fmt.Fprintf(&source, "\n%s %s %s", arch, file[0], file[1])
			}
		}
	}
	if !sourceFormat.MatchString(source.String()) {
		return "", fmt.Errorf("the agent %q needs a version, and a SHA-256 in hex for each file", in.Agent.Version)
	}
	return source.String(), nil
}
