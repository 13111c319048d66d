package importer

import (
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
)

var (
	// releaseVariables each name the release, as in 3.9, v3.11.0 or -3.10.45.
	releaseVariables = []string{"openshift_release", "openshift_version", "openshift_image_tag", "openshift_pkg_version"}
	releaseNumber    = text.NewPattern(`^[-v]?([13])\.(\d{1,2})\b`)
)

// release returns inventory.openshiftRelease, if a variable names the release. Origin's 1.x came before 3.6.
func (j *job) release(variable func(name string) *setting) *yaml.Node {
	for _, name := range releaseVariables {
		s := variable(name)
		if s == nil {
			continue
		}
		parts := releaseNumber.FindStringSubmatch(s.Text)
		if parts == nil {
			continue
		}
		if minor, _ := strconv.Atoi(parts[2]); parts[1] == "1" || minor < 10 {
			return word(cluster.OpenShift39)
		}
		return word(cluster.OpenShift311)
	}
	return nil
}
