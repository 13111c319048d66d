package reference

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const (
	module       = "github.com/muster/muster"
	baselineFile = "testdata/api.txt"
)

// exported returns one line for each thing that a program outside the module can use.
func exported(t *testing.T) (lines []string) {
	listed, err := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", module+"/pkg/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		files[path] = file
	}
	from := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
	for path := range files {
		if !strings.HasPrefix(path, module+"/pkg/") {
			continue
		}
		pkg, err := from.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				lines = append(lines, describe(pkg.Scope().Lookup(name))...)
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func describe(object types.Object) (lines []string) {
	short := (*types.Package).Name
	switch object := object.(type) {
	case *types.Const:
		return []string{types.ObjectString(object, short) + " = " + object.Val().ExactString()}
	case *types.TypeName:
		name := types.TypeString(object.Type(), short)
		if fields, is := object.Type().Underlying().(*types.Struct); is {
			lines = append(lines, fmt.Sprintf("type %s struct, comparable: %t", name, types.Comparable(fields)))
			for i := range fields.NumFields() {
				if field := fields.Field(i); field.Exported() {
					tag, _, _ := strings.Cut(fields.Tag(i), ` public:"`) // what a plan shows is no part of the Go API
					line := fmt.Sprintf("field %s.%s %s %s", name, field.Name(), types.TypeString(field.Type(), short), tag)
					lines = append(lines, strings.TrimSpace(line))
				}
			}
		} else {
			lines = append(lines, types.ObjectString(object, short))
		}
		for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
			if method.Obj().Exported() {
				lines = append(lines, "method "+name+": "+types.ObjectString(method.Obj(), short))
			}
		}
		return lines
	}
	return []string{types.ObjectString(object, short)}
}

// TestTheGoAPIIsKept lets "make docs" add to the baseline, and nothing take from it.
func TestTheGoAPIIsKept(t *testing.T) {
	now := exported(t)
	err := keepCurrent(baselineFile, os.Getenv("MUSTER_WRITE_DOCS") != "", func(baseline string) (string, error) {
		var lost []string
		for line := range strings.Lines(baseline) {
			if !slices.Contains(now, strings.TrimSpace(line)) {
				lost = append(lost, line)
			}
		}
		if lost != nil {
			return "", fmt.Errorf("programs may use these, which have changed or gone:\n%s", strings.Join(lost, ""))
		}
		return strings.Join(now, "\n") + "\n", nil
	})
	if err != nil {
		t.Error(err)
	}
}
