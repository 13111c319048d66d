package cluster

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/yamldoc"
)

// The limits on what makes up one cluster file. docs/use-environments.md lists them.
const (
	maxInputs    = 16
	maxOverrides = 256
)

// Inputs are what one cluster file is made from.
type Inputs struct {
	// Files merge in order. There is at least one.
	Files []Input
	// Overrides come last, each as KEY=VALUE.
	Overrides []string
}

// Input is one file, already read.
type Input struct {
	// Name is for messages.
	Name string
	Data []byte
	// dir is what its paths are relative to, with a final slash. Empty means the current directory.
	dir       string
	placeless bool
}

// ReadInput reads a file, or enough of it to tell that it is too large.
func ReadInput(path string) (Input, error) {
	data, err := readAtMost(path, yamldoc.MaxSize+1)
	if err != nil {
		return Input{}, fmt.Errorf("cannot read the cluster file: %w", err)
	}
	// Dir would tidy "link/.." away, which is not where the system looks.
	dir, _ := filepath.Split(path)
	return Input{Name: path, Data: data, dir: dir}, nil
}

// ReadStream is ReadInput for a file that has no place, so that its paths are relative to the current directory.
func ReadStream(name string, stream io.Reader) (Input, error) {
	data, err := io.ReadAll(io.LimitReader(stream, yamldoc.MaxSize+1))
	if err != nil {
		return Input{}, fmt.Errorf("cannot read the cluster file: %w", err)
	}
	return Input{Name: name, Data: data, placeless: true}, nil
}

// CheckInputCount refuses more files or overrides than the limits allow. It can come before any is read.
func CheckInputCount(files, overrides int) error {
	switch {
	case files > maxInputs:
		return fmt.Errorf("there are %d cluster files; the limit is %d, so join some", files, maxInputs)
	case overrides > maxOverrides:
		return fmt.Errorf("--set is given %d times; the limit is %d, so put the keys in a file", overrides, maxOverrides)
	}
	return nil
}

// origin is a file or an override. A value's Origin is an index into the source's list of them.
type origin struct {
	name, dir string
	// placeless says that it is in no directory.
	placeless bool
	// override is nil for a file.
	override *override
}

// read merges the inputs into one document. It returns nil when one of them is beyond reading.
func (s *source) read(in Inputs) *value {
	var documents []*value
	size, whole := 0, true
	for _, file := range in.Files {
		document := s.readFile(file)
		if document == nil {
			whole = false
			continue
		}
		size += document.Size
		if size > yamldoc.MaxExpandedSize {
			s.reject(document, "the files come to more than %d MiB once their aliases are written out; repeat less", yamldoc.MaxExpandedSize>>20)
			return nil
		}
		documents = append(documents, document)
	}
	for i, assignment := range in.Overrides {
		if document := s.readOverride(i, assignment); document != nil {
			documents = append(documents, document)
		} else {
			whole = false
		}
	}
	if !whole {
		return nil
	}
	root := documents[0]
	for _, document := range documents[1:] {
		if root.Kind == yaml.MappingNode {
			root = s.merge(root, document, reflect.TypeFor[Spec]())
		}
	}
	return root
}

func (s *source) readFile(file Input) *value {
	index := len(s.origins)
	s.origins = append(s.origins, origin{name: file.Name, dir: file.dir, placeless: file.placeless})
	root, found := yamldoc.Read(file.Data, yamldoc.UnsafeTag)
	switch {
	case root != nil:
		root.Walk(func(v *value) { v.Origin = index })
	case len(found) > 0:
	case index == 0:
		found = []yamldoc.Problem{{Line: 1, Message: `the file is empty; "muster init" prints one to start from`}}
	default:
		// The program that was to write it may have failed, and the files before it describe another cluster.
		found = []yamldoc.Problem{{Line: 1, Message: "the file is empty; if it is meant to change nothing, write {}"}}
	}
	for _, p := range found {
		s.problems = append(s.problems, s.placed(index, Problem{Line: p.Line, Path: p.Path, Message: p.Message}))
	}
	return root
}

// fileName returns the name that a path has in the Spec, where each is relative to the first file. So two files may each
// name a motd of their own, and no name depends on the directory that the command runs in.
func (s *source) fileName(v *value) setting.File {
	first, own := s.origins[0].dir, s.origins[v.Origin].dir
	if own == first || v.Text == "" || filepath.IsAbs(v.Text) || strings.HasPrefix(v.Text, "~") {
		return setting.File(v.Text)
	}
	name := setting.File(rebase(v.Text, realDir(own), realDir(first)))
	s.locations[name] = own + v.Text
	return name
}

// location returns where to read the file that has this name in the Spec.
func (s *source) location(name setting.File) string {
	if filepath.IsAbs(string(name)) {
		return string(name)
	}
	return cmp.Or(s.locations[name], s.origins[0].dir+string(name))
}

// baseOf says what the path at a key is relative to.
func (s *source) baseOf(path string) string {
	if _, v := s.locate(path); v != nil && s.origins[v.Origin].placeless {
		return "the current directory"
	}
	return "the cluster file"
}

// rebase turns a path that is relative to one directory into one that is relative to another. Neither has a link in it.
func rebase(path, from, to string) string {
	if from == to {
		return path
	}
	// A ".." that follows a name is left as it is, as the name may be a link.
	steps := strings.Split(path, "/")
	named := false
	for len(steps) > 0 && (steps[0] != ".." || !named) {
		named = named || !slices.Contains([]string{"", ".", ".."}, steps[0])
		from = filepath.Join(from, steps[0])
		steps = steps[1:]
	}
	way, _ := filepath.Rel(to, from) // fails only where realDir did
	return strings.Join(append([]string{cmp.Or(way, from)}, steps...), "/")
}

// realDir returns a directory's whole path, with no link in it. Where that fails, so does reading the files in it, which is reported.
func realDir(dir string) string {
	if !filepath.IsAbs(dir) {
		here, _ := filepath.Abs(".")
		dir = here + "/" + dir
	}
	resolved, _ := filepath.EvalSymlinks(dir)
	return cmp.Or(resolved, dir)
}
