//go:build manpages

package manual

import (
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

func init() {
	writePages = func(root *cobra.Command, dir string) error {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		root.DisableAutoGenTag = true
		return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: root.Name() + " " + root.Version, Manual: "muster"}, dir)
	}
}
