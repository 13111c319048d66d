// Package structure checks the rules of docs/architecture.md that the compiler does not.
package structure

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const (
	module     = "github.com/muster/muster/"
	internal   = "coordinator/internal/"
	maxMethods = 40
)

// source is one Go file that is no test. dir is its package's path within the module.
type source struct {
	*ast.File
	dir string
}

var (
	positions  = token.NewFileSet()
	repository = sync.OnceValues(func() ([]source, error) { return parse(os.DirFS("../..")) })
)

func parse(tree fs.FS) (all []source, err error) {
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == "testdata" || entry.Name() == ".git"):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		data, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(positions, name, data, parser.SkipObjectResolution)
		all = append(all, source{file, path.Dir(name)})
		return err
	})
	return all, err
}

// imports returns the module's own packages that a file imports, by the names that it knows them by.
func (s source) imports() map[string]string {
	dirs := map[string]string{}
	for _, spec := range s.Imports {
		full, _ := strconv.Unquote(spec.Path.Value)
		if dir, own := strings.CutPrefix(full, module); own && spec.Name != nil {
			dirs[spec.Name.Name] = dir
		} else if own {
			dirs[path.Base(dir)] = dir
		}
	}
	return dirs
}

func under(dir string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(dir+"/", root+"/") })
}

// isCore leaves out the profiles, and the two packages that put a program together.
func isCore(dir string) bool {
	return under(dir, "coordinator/internal", "internal", "pkg") && !under(dir, internal+"profile", internal+"daemon", internal+"cli")
}

// managerOf returns the name of the manager that a package belongs to, or "".
func managerOf(dir string) string {
	rest, is := strings.CutPrefix(dir, internal+"manager/")
	if !is {
		return ""
	}
	return strings.Split(rest, "/")[0]
}

// A rule returns each place that breaks it.
var rules = map[string]func([]source) []string{
	"the core imports no profile": forbidImports(func(from, to string) bool {
		return isCore(from) && under(to, internal+"profile", internal+"daemon", internal+"cli")
	}),
	"only the daemon and the API's handlers import a manager": forbidImports(func(from, to string) bool {
		return managerOf(to) != "" && managerOf(from) != managerOf(to) &&
			!under(from, internal+"daemon", internal+"api/handlers", internal+"cli") &&
			(from != internal+"gate" || managerOf(to) != "uplinks")
	}),
	"the agent reads no cluster file": forbidImports(func(from, to string) bool {
		return under(from, "agent/cmd", "agent/internal", "internal/wire", "internal/setting") &&
			under(to, "pkg", "internal/cluster", "internal/yamldoc")
	}),
	"the coordinator's core names no kind": kindsInTheCore,
	"no header changes state":              changesInHeaders,
	"no type has more than 40 methods":     largeTypes,
}

func forbidImports(forbidden func(from, to string) bool) func([]source) []string {
	return func(all []source) (places []string) {
		for _, s := range all {
			for _, to := range s.imports() {
				if forbidden(s.dir, to) {
					places = append(places, positions.Position(s.Pos()).Filename+" imports "+to)
				}
			}
		}
		return places
	}
}

func kindsInTheCore(all []source) (places []string) {
	for _, s := range all {
		if !isCore(s.dir) || !under(s.dir, "coordinator") {
			continue
		}
		for node := range ast.Preorder(s.File) {
			selector, is := node.(*ast.SelectorExpr)
			if !is || !slices.Contains([]string{"Master", "Worker", "Bootstrap"}, selector.Sel.Name) {
				continue
			}
			if name, is := selector.X.(*ast.Ident); is && s.imports()[name.Name] == "internal/setting" {
				places = append(places, positions.Position(node.Pos()).String())
			}
		}
	}
	return places
}

func changesInHeaders(all []source) (places []string) {
	for _, s := range all {
		for node := range ast.Preorder(s.File) {
			var header ast.Stmt
			switch node := node.(type) {
			case *ast.IfStmt:
				header = node.Init
			case *ast.SwitchStmt:
				header = node.Init
			}
			if assignment, is := header.(*ast.AssignStmt); header != nil && (!is || assignment.Tok != token.DEFINE) {
				places = append(places, positions.Position(header.Pos()).String())
			}
		}
	}
	return places
}

// typeName returns the module's type that an expression names, as DIR.NAME, or "".
func (s source) typeName(expression ast.Expr) string {
	switch e := expression.(type) {
	case *ast.Ident:
		return s.dir + "." + e.Name
	case *ast.StarExpr:
		return s.typeName(e.X)
	case *ast.IndexExpr:
		return s.typeName(e.X)
	case *ast.IndexListExpr:
		return s.typeName(e.X)
	case *ast.SelectorExpr:
		return s.imports()[e.X.(*ast.Ident).Name] + "." + e.Sel.Name
	}
	return ""
}

// largeTypes counts the methods that a type gets from the module's types that it embeds too.
func largeTypes(all []source) (places []string) {
	declared, embeds := map[string][]string{}, map[string][]string{}
	for _, s := range all {
		for node := range ast.Preorder(s.File) {
			if method, is := node.(*ast.FuncDecl); is && method.Recv != nil {
				name := s.typeName(method.Recv.List[0].Type)
				declared[name] = append(declared[name], method.Name.Name)
			}
			spec, is := node.(*ast.TypeSpec)
			if !is {
				continue
			}
			name := s.typeName(spec.Name)
			embeds[name] = nil
			if structure, is := spec.Type.(*ast.StructType); is {
				for _, field := range structure.Fields.List {
					if field.Names == nil {
						embeds[name] = append(embeds[name], s.typeName(field.Type))
					}
				}
			}
		}
	}
	var methodsOf func(name string, depth int) []string
	methodsOf = func(name string, depth int) []string {
		methods := slices.Clone(declared[name])
		for _, inner := range embeds[name] {
			if depth > 0 { // a type may embed a pointer to itself
				methods = append(methods, methodsOf(inner, depth-1)...)
			}
		}
		slices.Sort(methods)
		return slices.Compact(methods)
	}
	for name := range embeds {
		if count := len(methodsOf(name, 8)); count > maxMethods {
			places = append(places, name+" has "+strconv.Itoa(count))
		}
	}
	return places
}

func TestTheSourceKeepsTheRules(t *testing.T) {
	all, err := repository()
	if err != nil || len(all) < 100 {
		t.Fatalf("found %d files: %v", len(all), err)
	}
	for name, rule := range rules {
		if places := rule(all); len(places) > 0 {
			t.Errorf("%s:\n  %s", name, strings.Join(places, "\n  "))
		}
	}
}
