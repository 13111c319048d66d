package reference

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// source is what reflection cannot tell about a package's structs.
type source struct {
	// comments has each field's doc comment on one line, by "Type.Field".
	comments map[string]string
	// shorthands has, by type, the field that its setShorthand method sets.
	shorthands map[string]string
}

func readSource(dir string) (*source, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	s := &source{comments: map[string]string{}, shorthands: map[string]string{}}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.TypeSpec:
				s.readStruct(node)
			case *ast.FuncDecl:
				s.readShorthand(node)
			}
		}
	}
	return s, nil
}

func (s *source) readStruct(spec *ast.TypeSpec) {
	if structure, ok := spec.Type.(*ast.StructType); ok {
		for _, field := range structure.Fields.List {
			for _, name := range field.Names {
				s.comments[spec.Name.Name+"."+name.Name] = strings.Join(strings.Fields(field.Doc.Text()), " ")
			}
		}
	}
}

func (s *source) readShorthand(method *ast.FuncDecl) {
	if method.Name.Name != "setShorthand" {
		return
	}
	receiver := method.Recv.List[0].Type.(*ast.StarExpr).X.(*ast.Ident).Name
	for node := range ast.Preorder(method.Body) {
		if field, ok := node.(*ast.SelectorExpr); ok {
			s.shorthands[receiver] = field.Sel.Name
			return
		}
	}
}

var (
	// commentWord matches a word, or what is already marked as code.
	commentWord = regexp.MustCompile("`[^`]*`|[\\w./-]*\\w")
	innerHump   = regexp.MustCompile(`.[A-Z][a-z]|[a-z][A-Z]`)
	// products share their names with fields.
	products = []string{"Docker", "Flannel", "Hiera", "Ignition", "Kuryr", "OpenStack"}
)

// withKeys turns the Go names in a comment into keys: the first word, and each other name of a field of t that is no ordinary word.
func withKeys(comment string, t reflect.Type) string {
	var out strings.Builder
	done := 0
	for _, at := range commentWord.FindAllStringIndex(comment, -1) {
		before, word := comment[:at[0]], comment[at[0]:at[1]]
		field, _ := t.FieldByName(word)
		ordinary := slices.Contains(products, word) || word == strings.ToUpper(word) ||
			(strings.HasSuffix(before, ". ") && !innerHump.MatchString(word))
		if key := keyName(field); key != "" && (before == "" || !ordinary) {
			out.WriteString(before[done:] + "`" + key + "`")
			done = at[1]
		}
	}
	return out.String() + comment[done:]
}
