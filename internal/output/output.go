// Package output prints a command's result for a person or for a program.
package output

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
)

// Format is the value of the --output flag.
type Format string

// The formats.
const (
	Text Format = "text"
	JSON Format = "json"
)

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }

// Set implements pflag.Value.
func (f *Format) Set(value string) error {
	*f = Format(value)
	if *f != Text && *f != JSON {
		return errors.New("use text or json")
	}
	return nil
}

// Flag adds --output and -o to a command.
func Flag(command *cobra.Command) *Format {
	format := new(Text)
	command.Flags().VarP(format, "output", "o", "text or json")
	return format
}

// Print writes v as JSON, or through describe, whose tabs separate columns.
func Print[T any](w io.Writer, format Format, v T, describe func(io.Writer, T)) error {
	if format == JSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(v)
	}
	var aligned, trimmed bytes.Buffer
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	describe(columns, v)
	if err := columns.Flush(); err != nil {
		return err
	}
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(&trimmed, strings.TrimRight(line, " \n"))
	}
	_, err := trimmed.WriteTo(w)
	return err
}
