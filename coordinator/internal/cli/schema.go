package cli

import (
	"github.com/spf13/cobra"

	"github.com/muster/muster/docs"
)

func (s *session) schemaCommand() *cobra.Command {
	return &cobra.Command{Use: "schema", Short: "Print a JSON Schema of the cluster file, for editors", Args: cobra.NoArgs,
		Long: "Print a JSON Schema of the cluster file, with which an editor completes, explains and checks keys. It needs no daemon.\n" +
			"The schema knows each key and its form. Only muster validate checks limits, and how keys bear on one another.",
		RunE: func(*cobra.Command, []string) error { return s.write(docs.ClusterSchema, nil) }}
}
