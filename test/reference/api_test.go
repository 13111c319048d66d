package reference

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	module       = "github.com/muster/muster"
	baselineFile = "testdata/api.txt"
)

// exported returns what a program outside the module can name.
func exported(t *testing.T) (objects []types.Object) {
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
				objects = append(objects, pkg.Scope().Lookup(name))
			}
		}
	}
	return objects
}

// describe lists an object with its fields and methods. An alias stands for a type that is free to change within, so only
// the names of its own fields are listed.
func describe(object types.Object) (lines []string) {
	short := (*types.Package).Name
	if constant, is := object.(*types.Const); is {
		return []string{types.ObjectString(object, short) + " = " + constant.Val().ExactString()}
	}
	typeName, isType := object.(*types.TypeName)
	if !isType {
		return []string{types.ObjectString(object, short)}
	}
	name := object.Pkg().Name() + "." + object.Name()
	fields, isStruct := object.Type().Underlying().(*types.Struct)
	if !isStruct {
		lines = append(lines, types.ObjectString(object, short))
		fields = types.NewStruct(nil, nil)
	} else {
		lines = append(lines, fmt.Sprintf("type %s struct, comparable: %t", name, types.Comparable(fields)))
	}
	for i := range fields.NumFields() {
		switch field := fields.Field(i); {
		case !field.Exported():
		case typeName.IsAlias():
			lines = append(lines, fmt.Sprintf("field %s.%s", name, field.Name()))
		default:
			line := fmt.Sprintf("field %s.%s %s %s", name, field.Name(), types.TypeString(field.Type(), short), fields.Tag(i))
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if method.Obj().Exported() && !typeName.IsAlias() {
			lines = append(lines, "method "+name+": "+types.ObjectString(method.Obj(), short))
		}
	}
	return lines
}

// missing returns those of the lines that are not among the others.
func missing(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// TestTheGoAPIIsKept lets "make docs" add to the baseline, and nothing take from it. Only what the docs name may be exported.
func TestTheGoAPIIsKept(t *testing.T) {
	stored, err := os.ReadFile(baselineFile)
	if err != nil {
		t.Fatal(err)
	}
	manual, err := os.ReadFile("../../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	var now []string
	for _, object := range exported(t) {
		now = append(now, describe(object)...)
		if !regexp.MustCompile("`" + object.Name() + "[`(]").Match(manual) {
			t.Errorf("docs/api.md does not name %s.%s: describe it there, or move it under internal/", object.Pkg().Name(), object.Name())
		}
	}
	slices.Sort(now)
	baseline := strings.FieldsFunc(string(stored), func(r rune) bool { return r == '\n' })
	if lost := missing(baseline, now); len(lost) > 0 {
		t.Fatalf("programs may use these, which have changed or gone:\n%s", strings.Join(lost, "\n"))
	}
	switch added := missing(now, baseline); {
	case len(added) == 0:
	case os.Getenv("MUSTER_WRITE_DOCS") == "":
		t.Errorf("%s lacks these, so run make docs:\n%s", baselineFile, strings.Join(added, "\n"))
	default:
		if err := os.WriteFile(baselineFile, []byte(strings.Join(now, "\n")+"\n"), 0o644); err != nil {
			t.Error(err)
		}
	}
}
