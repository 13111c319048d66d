package main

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

// readComments returns the doc comment of each struct field on one line, by "Type.Field".
func readComments(dirs []string) (map[string]string, error) {
	comments := map[string]string{}
	for _, dir := range dirs {
		paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
			if err != nil {
				return nil, err
			}
			addComments(comments, file)
		}
	}
	return comments, nil
}

func addComments(comments map[string]string, file *ast.File) {
	var typeName string
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.TypeSpec:
			typeName = node.Name.Name
		case *ast.Field:
			if node.Doc != nil && len(node.Names) > 0 {
				comments[typeName+"."+node.Names[0].Name] = strings.Join(strings.Fields(node.Doc.Text()), " ")
			}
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
