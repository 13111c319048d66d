// Package manual writes a program's man pages, and its part of the reference page, from its commands.
package manual

import (
	"errors"
	"io"

	"github.com/spf13/cobra"
)

// writePages is set only under a build tag, because its libraries would take up memory in every running agent.
var writePages = func(*cobra.Command, string) error {
	return errors.New("this build writes no man pages: build it with -tags manpages")
}

// Command returns the hidden command with which the packages and the docs are built. The pages are dated by SOURCE_DATE_EPOCH.
func Command() *cobra.Command {
	command := &cobra.Command{Use: "man DIR", Short: "Write a man page for each command", Hidden: true}
	asMarkdown := command.Flags().Bool("markdown", false, "print the reference as Markdown instead")
	command.RunE = func(command *cobra.Command, args []string) error {
		root := command.Root()
		switch {
		case *asMarkdown && len(args) == 0:
			_, err := io.WriteString(command.OutOrStdout(), markdown(root))
			return err
		case *asMarkdown || len(args) != 1:
			return errors.New("give either a directory or --markdown")
		}
		return writePages(root, args[0])
	}
	return command
}
