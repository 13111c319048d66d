package state

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
)

const machineFile = "machine"

// ErrClone means that the disk was copied from another node, whose config it still has.
var ErrClone = errors.New("this disk is a copy of another server's")

// machine says on which server a node's config was first used.
type machine struct {
	ClusterID string `json:"clusterID"`
	wire.Identity
	// Source is the file that ID came from.
	Source string `json:"source"`
	ID     string `json:"id"`
}

// The files that have a server's id.
const firmware, cloudInit = "/sys/class/dmi/id/product_uuid", "/var/lib/cloud/data/instance-id"

func readID(root, source string) string {
	data, _ := os.ReadFile(filepath.Join(root, source)) // a machine need not have either
	// Kernels differ in the case of a UUID. cloud-init gives this id whenever it finds no metadata.
	if id := strings.ToLower(text.Line(string(data), 100)); id != "iid-datasource-none" {
		return id
	}
	return ""
}

// ServerIDs returns what the cloud may know this machine as.
func ServerIDs(root string) []string {
	return slices.DeleteFunc([]string{readID(root, cloudInit), readID(root, firmware)}, func(id string) bool { return id == "" })
}

// identify reads what a copy of the disk does not keep. Nova puts a server's id in the firmware, where it is right from
// the first instant. A container sees its host's firmware, so there cloud-init is asked.
func identify(root string, kind wire.HostKind) (source, id string) {
	for _, source := range map[wire.HostKind][]string{wire.Machine: {firmware, cloudInit}, wire.Container: {cloudInit}}[kind] {
		if id := readID(root, source); id != "" {
			return source, id
		}
	}
	return "", ""
}

// Claim ties a config to this server, and returns ErrClone if it is tied to another. A snapshot boots with the
// original's config and key, well before its own user-data replaces them.
func (d *Dir) Claim(root string, c Config) error {
	now := machine{ClusterID: c.ClusterID, Identity: c.Identity()}
	now.Source, now.ID = identify(root, c.Host)
	var first machine
	if err := d.Load(machineFile, &first); err != nil || first == now || now.ID == "" {
		return err
	}
	if first.ClusterID == now.ClusterID && first.Identity == now.Identity && first.Source == now.Source {
		return fmt.Errorf("%w: node %s ran on %q, and this is %q; the agent starts once user-data gives it a config of its own, or, if this is the same server, once you remove %s.json",
			ErrClone, c.Node, first.ID, now.ID, filepath.Join(d.path, machineFile))
	}
	return d.Save(machineFile, now)
}
