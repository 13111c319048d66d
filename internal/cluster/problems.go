package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/yamldoc"
)

// Problem is one mistake in a cluster file.
type Problem struct {
	// File is set when the mistake is not in the Error's File, but in a later file or a --set.
	File string `json:",omitempty"`
	// Line counts from 1, and is 0 when unknown.
	Line int
	// Path is the key's place, as in roles[1].count.
	Path    string
	Message string
}

// Error lists every mistake in a cluster file, by line.
type Error struct {
	// File is the first of the files, and is empty for a Bundle that did not come straight from one.
	File     string
	Problems []Problem
}

// Error gives each of the first 100 mistakes a line of its own: "file:line: path: cause and fix".
func (e *Error) Error() string {
	return text.Mistakes(len(e.Problems), func(i int) string {
		p := e.Problems[i]
		place := text.Line(cmp.Or(p.File, e.File), 4096)
		if p.Line > 0 {
			place = cmp.Or(place, "cluster file") + ":" + strconv.Itoa(p.Line)
		}
		parts := []string{place, text.Line(p.Path, 200), text.Line(p.Message, 1000)}
		return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": ")
	})
}

type problems struct{ list []Problem }

// add records a mistake at a key. The message gives the cause and the fix.
func (p *problems) add(path, format string, args ...any) {
	p.list = append(p.list, Problem{Path: path, Message: fmt.Sprintf(format, args...)})
}

// Places knows where each key of a loaded Bundle was written.
type Places struct{ source *source }

// Locate returns mistakes that were found later as an *Error, each with its file and line. It returns nil for none.
func (p Places) Locate(found []Problem) error { return p.source.report(found) }

// source ties a Spec to the files that it was read from. The zero value stands for no file.
type source struct {
	origins []origin
	// locations says where to read the files that are named from another directory than the first file's.
	locations map[setting.File]string
	// written has the value behind each path of the Spec. A role's may lie under defaults.
	written map[string]*value
	// unread has the paths whose values could not be read, so that validation adds nothing about them.
	unread map[string]bool
	// hidesDefault has the values of roles whose key defaults has too.
	hidesDefault map[*value]bool
	// problems were found while reading, and have their lines.
	problems []Problem
}

// report returns the mistakes found in reading and those found since, or nil if there are none.
func (s *source) report(found []Problem) error {
	all := slices.Clone(s.problems)
	firstHeir := map[string]string{}
	for _, p := range found {
		if s.isUnread(p.Path) {
			continue
		}
		lineInText := p.Line
		p.Line = 0
		if at, v := s.locate(p.Path); v != nil {
			if at == p.Path && v.Extended != nil && v.Extended.Origin != v.Origin {
				// Keys that do not go together are the doing of the file that added the last.
				v = v.Extended
				p.Message += "; null takes away a key of an earlier file"
			}
			p.Line = v.Line
			if v.Literal {
				p.Line += lineInText
			}
			if strings.HasPrefix(v.Path, "defaults.") {
				// Every role inherits this mistake, so the first speaks for them all.
				own := v.Path + p.Path[len(at):]
				firstHeir[own] = cmp.Or(firstHeir[own], p.Path)
				if firstHeir[own] != p.Path {
					continue
				}
				p.Path = own
			} else if len(s.origins) > 1 {
				// A role may be the first in its own file, and the third once merged.
				p.Path = v.Path + p.Path[len(at):]
			}
			p = s.placed(v.Origin, p)
		}
		all = append(all, p)
	}
	seen := map[Problem]bool{}
	all = slices.DeleteFunc(all, func(p Problem) bool {
		repeated := seen[p]
		seen[p] = true
		return repeated
	})
	if len(all) == 0 {
		return nil
	}
	order := map[string]int{}
	first := ""
	for i, o := range slices.Backward(s.origins) {
		order[o.name] = i
		first = o.name
	}
	slices.SortStableFunc(all, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(order[a.File], order[b.File]), cmp.Compare(a.Line, b.Line))
	})
	return &Error{File: first, Problems: all}
}

// placed adds the file or the override that a mistake was written in.
func (s *source) placed(index int, p Problem) Problem {
	from := s.origins[index]
	if index > 0 {
		p.File = from.name
	}
	if from.override != nil {
		p.Message = from.override.hide(p.Message)
		if p.Path == from.override.key {
			p.Path = ""
		}
	}
	return p
}

// locate returns the nearest path at or above the given one that the file has.
func (s *source) locate(path string) (string, *value) {
	for path != "" && s.written[path] == nil {
		path = parentPath(path)
	}
	return path, s.written[path]
}

func (s *source) isUnread(path string) bool {
	for path != "" && !s.unread[path] {
		path = parentPath(path)
	}
	return s.unread[path]
}

func parentPath(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }

func keyPath(path, key string) string { return yamldoc.KeyPath(path, key) }

func itemPath(path string, index int) string { return yamldoc.ItemPath(path, index) }

// quoted shows a value from the file, cut short so that the fix after it stays in view.
func quoted[T ~string](s T) string {
	if len(s) > 80 {
		return strconv.Quote(strings.ToValidUTF8(string(s[:80]), "")) + "..."
	}
	return strconv.Quote(string(s))
}
