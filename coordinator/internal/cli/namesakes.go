package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/specfile"
	"github.com/muster/muster/pkg/client"
)

func namesakeFlag(command *cobra.Command, allow *bool) {
	command.Flags().BoolVar(allow, "allow-namesake", false, "build the cluster although another state directory has made one of this name")
}

// orphanFlags name a cluster that the daemon does not hold.
type orphanFlags struct{ path, mark string }

func (o *orphanFlags) add(command *cobra.Command) {
	command.Flags().StringVarP(&o.path, "file", "f", "", "the file of a cluster whose state is lost; it says where to look")
	command.Flags().StringVar(&o.mark, "mark", "", "with -f, the mark of the resources to delete")
}

// load returns nil without the flags.
func (o *orphanFlags) load() (*client.Orphans, error) {
	if o.path == "" && o.mark != "" {
		return nil, errors.New("--mark needs -f FILE, which says where to look")
	}
	if o.path == "" {
		return nil, nil
	}
	bundle, err := specfile.Load(o.path)
	return &client.Orphans{Bundle: bundle, Mark: o.mark}, err
}
