// Package importer holds what the importers of TripleO's and openshift-ansible's files share: settings that remember whether they
// were read, the notes about them, the search for secrets, and the writing of the cluster file.
package importer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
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
	return slices.Compact(Each(notes, note.String))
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
	_, err = cluster.Parse("", data)
	if found, ok := errors.AsType[*cluster.Error](err); ok {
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

const (
	// MaxExpanded is the most that all the files may come to, with their aliases written out.
	MaxExpanded = 4 * yamldoc.MaxExpandedSize
	// MaxListed bounds the keys given twice, and the broken lines, that an import lists.
	MaxListed = 1000
)

// Open returns the place of a whole file, and its text. That is nil if it cannot be used.
func (j *Job) Open(f File) (whole *Setting, saved []byte) {
	j.order[f.Name] = len(j.order)
	whole = j.Setting(f.Name, &yamldoc.Value{})
	if j.expanded > MaxExpanded {
		return whole, nil
	}
	saved, problem := yamldoc.Saved(f.Data)
	if problem != nil {
		whole.Fail("%s", problem.Message)
	} else if bytes.HasPrefix(saved, []byte("$ANSIBLE_VAULT;")) {
		whole.Skip("the file is encrypted with ansible-vault; keep it beside the inventory")
		return whole, nil
	}
	return whole, saved
}

// Spend counts text towards MaxExpanded, and reports whether that is still kept.
func (j *Job) Spend(s *Setting, size int) bool {
	if j.expanded <= MaxExpanded && j.expanded+size > MaxExpanded {
		s.Fail("this takes the files past %d MiB with their aliases written out, the limit; import fewer", MaxExpanded>>20)
	}
	j.expanded += size
	return j.expanded <= MaxExpanded
}

// Read returns a file's document, or nil if it has none that can be used.
func (j *Job) Read(f File, tags ...string) *Setting {
	whole, saved := j.Open(f)
	if saved == nil {
		return nil
	}
	root, problems := yamldoc.ReadLastWins(f.Data, tags...)
	for _, p := range problems {
		j.mistakes = append(j.mistakes, note{f.Name, p.Line, p.Path, p.Message})
	}
	if len(problems) > 0 {
		// The import has failed, and goes on only to list more mistakes. So that this ends soon, a file counts at what it may have cost.
		j.expanded += cmp.Or(root, &yamldoc.Value{Size: yamldoc.MaxExpandedSize}).Size
		return nil
	} else if root == nil || root.Kind != yaml.ScalarNode && len(root.Children) == 0 {
		whole.Warn("the file is empty")
		return nil
	}
	j.Spend(whole, root.Size)
	document := j.Setting(f.Name, root)
	j.CollectPasswords(document)
	document.Walk(func(s *Setting) {
		if fix := yamldoc.Typography(s.Text); s.Plain && fix != "" {
			s.Fail("%s", fix)
		}
		for _, value := range s.Replaced {
			earlier := j.Setting(s.File, value)
			j.CollectPasswords(earlier)
			if j.duplicates <= MaxListed {
				j.Duplicate(earlier, s.Peek(value.Key))
			}
		}
	})
	return document
}

// Duplicate warns of a key that is given again, and returns the later value, which Heat and Ansible take.
func (j *Job) Duplicate(earlier, later *Setting) *Setting {
	j.duplicates++
	if j.duplicates <= MaxListed {
		earlier.Warn("duplicate key; the later value, on line %d, replaces this one", later.Line)
	} else if j.duplicates == MaxListed+1 {
		earlier.Warn("duplicate key; after %d of them, no more are listed", MaxListed)
	}
	return later
}

const (
	// MaxFiles is the most that one import reads.
	MaxFiles     = 256
	maxTotalSize = 64 << 20
)

// ReadFiles reads the named files, none of which may be a directory.
func ReadFiles(paths []string) ([]File, error) {
	var r Reader
	for _, path := range paths {
		f, err := r.Load(path)
		if err != nil {
			return nil, err
		}
		r.Files = append(r.Files, f)
	}
	return r.Files, nil
}

// IsDir reports whether a path leads to a directory.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Reader keeps the files of an import within the limits.
type Reader struct {
	Files []File
	size  int
}

// Load reads a file. The caller adds it to Files, if it is of use.
func (r *Reader) Load(path string) (File, error) {
	if len(r.Files) == MaxFiles {
		return File{}, fmt.Errorf("%s is past the limit of %d files; import fewer", path, MaxFiles)
	} else if IsDir(path) {
		return File{}, fmt.Errorf("%s is a directory; name the files in it, with the environments in the order of their -e options", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, yamldoc.MaxSize+1))
	r.size += len(data)
	if r.size > maxTotalSize {
		return File{}, fmt.Errorf("%s takes the files past %d MiB, the limit; import fewer", path, maxTotalSize>>20)
	}
	return File{Name: path, Data: data}, err
}
