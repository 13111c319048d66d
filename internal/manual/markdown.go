package manual

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster/muster/internal/text"
)

// markdown returns a program's part of docs/commands.md: a table of its commands, and then a section on each.
func markdown(root *cobra.Command) string {
	var table, sections strings.Builder
	var visit func(*cobra.Command)
	visit = func(parent *cobra.Command) {
		for _, command := range parent.Commands() {
			if !command.IsAvailableCommand() {
				continue
			}
			path := command.CommandPath()
			fmt.Fprintf(&table, "| [`%s`](#%s) | %s |\n", strings.TrimPrefix(path, root.Name()+" "), strings.ReplaceAll(path, " ", "-"), Cell(command.Short))
			if command.Name() == "completion" { // cobra's own, with a page of help for each shell
				fmt.Fprintf(&sections, "\n### %s\n\n`%[1]s SHELL --help` says how to load it.\n", path)
				continue
			}
			fmt.Fprintf(&sections, "\n### %s\n\n```\n%s\n```\n\n%s\n%s", path, command.UseLine(), escape(cmp.Or(command.Long, command.Short+".")),
				flagTable("Flag", command.NonInheritedFlags()))
			visit(command)
		}
	}
	visit(root)
	return "| Command | Does |\n|---|---|\n" + table.String() + flagTable("Flag of every command", root.PersistentFlags()) + sections.String()
}

func flagTable(heading string, flags *pflag.FlagSet) string {
	var rows strings.Builder
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden || flag.Name == "help" {
			return
		}
		value, usage := pflag.UnquoteUsage(flag)
		if flag.NoOptDefVal == "" {
			value = cmp.Or(value, "string")
		}
		name, preset := strings.TrimSpace("--"+flag.Name+" "+value), ""
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
			preset = "`" + flag.DefValue + "`"
		}
		fmt.Fprintf(&rows, "| `%s` | %s | %s |\n", name, preset, Cell(usage))
	})
	if rows.Len() == 0 {
		return ""
	}
	return "\n| " + heading + " | Default | Meaning |\n|---|---|---|\n" + rows.String()
}

// markup matches code, a flag, a page of the manual, or a character that Markdown would take for its own.
var markup = text.NewPattern("`[^`]*`" + `|\B--[a-z][a-z-]*|docs/[\w-]+\.md(#[\w-]+)?|[<*[$\\]|\b_`)

// escape keeps plain text as it is, but makes code of flags and links of the manual's pages.
func escape(text string) string {
	return markup.Regexp().ReplaceAllStringFunc(text, func(match string) string {
		switch page, isPage := strings.CutPrefix(match, "docs/"); {
		case isPage:
			return "[" + page + "](" + page + ")"
		case match[0] == '-':
			return "`" + match + "`"
		case len(match) == 1:
			return `\` + match
		}
		return match
	})
}

// Cell returns one line of help as the cell of a Markdown table.
func Cell(text string) string { return strings.ReplaceAll(escape(text), "|", `\|`) }
