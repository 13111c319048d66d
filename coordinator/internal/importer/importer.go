// Package importer turns TripleO's and openshift-ansible's files into a cluster file.
package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/yamldoc"
)

// File is one of the operator's files.
type File struct {
	Name string
	Data []byte
	// Group is the Ansible group whose variables it holds, if its name or place tells.
	Group string
	// Host is set instead for a file of host_vars, and Inventory for an inventory.
	Host      string
	Inventory bool
}

// Result is a cluster file that is valid but for its placeholders.
type Result struct {
	File []byte
	// Notes list what was not carried over, and what to check, each as "file:line: key: text".
	Notes        []string
	Placeholders int
}

// job is one import.
type job struct {
	// order gives each file its place among those read.
	order    map[string]int
	expanded int
	// duplicates counts the keys that were given twice.
	duplicates int
	notes      []note
	mistakes   []note
	// origins has the setting behind each node of the output that has one.
	origins map[*yaml.Node]*setting
	// passwords are the values that the files call secret, which may also turn up under a harmless name.
	passwords map[string]bool
	// fingerprints number the values that were compared.
	fingerprints map[string]int
}

func newJob() *job {
	return &job{
		order: map[string]int{}, origins: map[*yaml.Node]*setting{}, passwords: map[string]bool{}, fingerprints: map[string]int{},
	}
}

type note struct {
	file          string
	line          int
	path, message string
}

func (n note) String() string {
	place := text.Line(n.file, 4096)
	if n.line > 0 {
		place += ":" + strconv.Itoa(n.line)
	}
	if n.path != "" {
		place += ": " + text.Line(withoutSecrets(n.path), 200)
	}
	return place + ": " + text.Line(n.message, 1000)
}

func (s *setting) note(format string, args ...any) note {
	return note{s.file, s.Line, s.Path, fmt.Sprintf(format, args...)}
}

// warn is about a setting that was carried over, but deserves a look.
func (j *job) warn(s *setting, format string, args ...any) {
	j.notes = append(j.notes, s.note("warning: "+format, args...))
}

// skip says why a setting is left out.
func (j *job) skip(s *setting, format string, args ...any) {
	if s != nil {
		s.done = true
		j.notes = append(j.notes, s.note("not carried over: "+format, args...))
	}
}

func (j *job) fail(s *setting, format string, args ...any) {
	j.mistakes = append(j.mistakes, s.note(format, args...))
}

// skipRest lists whatever has not been read in s.
func (j *job) skipRest(s *setting, reason func(*setting) string) {
	switch {
	case s == nil || s.done:
	case s.opened:
		for _, child := range s.children {
			j.skipRest(child, reason)
		}
	default:
		j.skip(s, "%s", reason(s))
	}
}

func (j *job) lines(notes []note) []string {
	slices.SortStableFunc(notes, func(a, b note) int {
		return cmp.Or(cmp.Compare(j.order[a.file], j.order[b.file]), cmp.Compare(a.line, b.line), cmp.Compare(a.path, b.path))
	})
	var lines []string
	for _, n := range notes {
		lines = append(lines, n.String())
	}
	return slices.Compact(lines)
}

func (j *job) err() error {
	lines := j.lines(j.mistakes)
	if len(lines) == 0 {
		return nil
	}
	return errors.New(text.Mistakes(len(lines), func(i int) string { return lines[i] }))
}

// finish checks the output as validate would, and traces each mistake in it back to the operator's line.
func (j *job) finish(root *yaml.Node, source string) (Result, error) {
	if err := j.err(); err != nil {
		return Result{}, err
	}
	root.HeadComment = "Imported from " + source + ". Replace each " + cluster.Placeholder + `, which "muster validate" lists.` + "\n" +
		"The import listed what it left out. No password was copied."
	data, err := yamldoc.Write(root)
	if err != nil {
		return Result{}, fmt.Errorf("cannot write the cluster file: %w", err)
	}
	result := Result{File: data, Notes: j.lines(j.notes)}
	var found *cluster.Error
	if _, err := cluster.Parse("", data); errors.As(err, &found) {
		origins, blamed := map[string]*setting{}, map[*setting]bool{}
		j.trace(root, "", nil, origins)
		for _, p := range found.Problems {
			switch origin := nearest(origins, p.Path); {
			case p.IsPlaceholder():
				result.Placeholders++
			case origin == nil:
				j.mistakes = append(j.mistakes, note{file: "the imported cluster file", path: p.Path, message: p.Message})
			case !blamed[origin]: // a setting may be behind several keys
				blamed[origin] = true
				j.fail(origin, "as %s in the cluster file: %s", withoutSecrets(p.Path), p.Message)
			}
		}
	}
	if err := j.err(); err != nil {
		return Result{}, err
	}
	return result, nil
}
