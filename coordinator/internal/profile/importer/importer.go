// Package importer holds what the importers of TripleO's and openshift-ansible's files share: settings that remember whether they
// were read, the notes about them, the search for secrets, and the writing of the cluster file.
package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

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

// MaxNodes is the cluster file's limit, which is needed before any node is named.
const MaxNodes = 10_000

// Job is one import.
type Job struct {
	// order gives each file its place among those read.
	order    map[string]int
	expanded int
	// duplicates counts the keys that were given twice.
	duplicates int
	notes      []note
	mistakes   []note
	// origins has the setting behind each node of the output that has one.
	origins map[*yaml.Node]*Setting
	// passwords are the values that the files call secret, which may also turn up under a harmless name.
	passwords map[string]bool
}

// NewJob starts an import.
func NewJob() *Job {
	return &Job{order: map[string]int{}, origins: map[*yaml.Node]*Setting{}, passwords: map[string]bool{}}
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

// Skipped returns the note about a file that is not read.
func Skipped(file, reason string) string {
	return note{file: file, message: "not carried over: " + reason}.String()
}

func (s *Setting) note(format string, args ...any) note {
	return note{s.File, s.Line, s.Path, fmt.Sprintf(format, args...)}
}

// Warn is about a setting that was carried over, but deserves a look.
func (s *Setting) Warn(format string, args ...any) {
	s.job.notes = append(s.job.notes, s.note("warning: "+format, args...))
}

// Skip says why a setting is left out.
func (s *Setting) Skip(format string, args ...any) {
	if s != nil {
		s.Done = true
		s.job.notes = append(s.job.notes, s.note("not carried over: "+format, args...))
	}
}

// Fail records a mistake, for which the import is refused.
func (s *Setting) Fail(format string, args ...any) {
	s.job.mistakes = append(s.job.mistakes, s.note(format, args...))
}

func (j *Job) lines(notes []note) []string {
	slices.SortStableFunc(notes, func(a, b note) int {
		return cmp.Or(cmp.Compare(j.order[a.file], j.order[b.file]), cmp.Compare(a.line, b.line), cmp.Compare(a.path, b.path))
	})
	var lines []string
	for _, n := range notes {
		lines = append(lines, n.String())
	}
	return slices.Compact(lines)
}

// Mistakes counts those found so far.
func (j *Job) Mistakes() int { return len(j.mistakes) }

// NothingFound returns the error for files that hold no settings.
func (j *Job) NothingFound() error {
	return errors.New(strings.Join(append(j.lines(j.notes), "the files hold no settings to import; check that they are the right ones"), "\n"))
}

// Err lists the mistakes found so far, if there are any.
func (j *Job) Err() error {
	lines := j.lines(j.mistakes)
	if len(lines) == 0 {
		return nil
	}
	return errors.New(text.Mistakes(len(lines), func(i int) string { return lines[i] }))
}

// Finish checks the output as validate would, and traces each mistake in it back to the operator's line.
func (j *Job) Finish(root *yaml.Node, source string) (Result, error) {
	if err := j.Err(); err != nil {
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
		origins, blamed := map[string]*Setting{}, map[*Setting]bool{}
		j.trace(root, "", nil, origins)
		for _, p := range found.Problems {
			switch origin := nearest(origins, p.Path); {
			case p.IsPlaceholder():
				result.Placeholders++
			case origin == nil:
				j.mistakes = append(j.mistakes, note{file: "the imported cluster file", path: p.Path, message: p.Message})
			case !blamed[origin]: // a setting may be behind several keys
				blamed[origin] = true
				origin.Fail("as %s in the cluster file: %s", withoutSecrets(p.Path), p.Message)
			}
		}
	}
	if err := j.Err(); err != nil {
		return Result{}, err
	}
	return result, nil
}
