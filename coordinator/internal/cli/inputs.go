package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/specfile"
	"github.com/muster/muster/internal/cluster"
)

const (
	stdinPath = "-"
	stdinName = "stdin"
)

// clusterFiles is the cluster file that a command's -f and --set make up.
type clusterFiles struct {
	command          *cobra.Command
	paths, overrides []string
	// places is nil until load succeeds.
	places *cluster.Places
}

// fileFlags adds -f and --set. Neither splits at commas, which a path or a value may hold.
func fileFlags(command *cobra.Command, what string) *clusterFiles {
	f := &clusterFiles{command: command}
	command.Flags().StringArrayVarP(&f.paths, "file", "f", nil, what+"; several merge in order, and - is standard input")
	command.Flags().StringArrayVar(&f.overrides, "set", nil, "set `KEY=VALUE` after the files, as in roles.web.count=4; may be repeated")
	return f
}

// requireFiles is fileFlags for a command that needs a file.
func requireFiles(command *cobra.Command) *clusterFiles {
	f := fileFlags(command, "the cluster `FILE`")
	_ = command.MarkFlagRequired("file") // fails only for an unknown flag
	return f
}

// readsStdin reports whether a command takes a cluster file from standard input, which then holds no answer to a question.
func readsStdin(command *cobra.Command) bool {
	paths, _ := command.Flags().GetStringArray("file") // most commands have no such flag
	return slices.Contains(paths, stdinPath)
}

// String names the files, as the subject of a sentence.
func (f *clusterFiles) String() string {
	names := slices.Clone(f.paths)
	if at := slices.Index(names, stdinPath); at >= 0 {
		names[at] = stdinName
	}
	return strings.Join(names, " + ")
}

func (f *clusterFiles) load() (*cluster.Bundle, error) {
	if err := cluster.CheckInputCount(len(f.paths), len(f.overrides)); err != nil {
		return nil, err
	}
	if at := slices.Index(f.paths, stdinPath); at >= 0 && slices.Contains(f.paths[at+1:], stdinPath) {
		return nil, errors.New("-f - is given twice, and standard input holds one file: put the other in a file of its own")
	}
	in := cluster.Inputs{Overrides: f.overrides}
	for _, path := range f.paths {
		file, err := f.read(path)
		if err != nil {
			return nil, err
		}
		in.Files = append(in.Files, file)
	}
	bundle, places, err := specfile.LoadAll(in)
	if err != nil {
		return nil, err
	}
	f.places = &places
	return bundle, nil
}

func (f *clusterFiles) read(path string) (cluster.Input, error) {
	if path == stdinPath && terminal(f.command.InOrStdin()) != nil {
		f.command.PrintErrln("Reading the cluster file from the terminal. End it with Ctrl-D.")
	}
	return interruptibly(f.command, func() (cluster.Input, error) {
		if path == stdinPath {
			return cluster.ReadStream(stdinName, f.command.InOrStdin())
		}
		return cluster.ReadInput(path)
	})
}

// interruptibly gives way to Ctrl-C, as a pipe or a terminal may keep a read waiting.
func interruptibly[T any](command *cobra.Command, read func() (T, error)) (none T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-command.Context().Done():
		return none, errors.New("interrupted")
	}
}

// readUpTo reads a file, or standard input.
func readUpTo(command *cobra.Command, path string, limit int64) ([]byte, error) {
	return interruptibly(command, func() ([]byte, error) {
		source := command.InOrStdin()
		if path != stdinPath {
			file, err := os.Open(path)
			if err != nil {
				return nil, errors.Unwrap(err)
			}
			defer file.Close()
			source = file
		}
		data, err := io.ReadAll(io.LimitReader(source, limit+1))
		if int64(len(data)) > limit {
			return nil, fmt.Errorf("it has more than %s, the limit", units.BytesSize(float64(limit)))
		}
		return data, err
	})
}

// locate adds the files and the lines to the daemon's refusal.
func (f *clusterFiles) locate(refusal error) error {
	if f.places == nil {
		return refusal
	}
	return specfile.Locate(*f.places, refusal)
}
