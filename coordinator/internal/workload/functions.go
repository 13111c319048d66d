package workload

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"reflect"
	"strings"
	"text/template"
)

// functions adds muster's own to Go's. Those of Go's that make text are given the limits.
func (e *execution) functions() template.FuncMap {
	counted := func(s string) (string, error) { return s, e.allow(len(s)) }
	ofText := func(f func(string) string) any {
		return func(s string) (string, error) { return counted(f(s)) }
	}
	ofValues := func(f func(...any) string) func(...any) (string, error) {
		return func(values ...any) (string, error) {
			if err := e.allowValues(values...); err != nil {
				return "", err
			}
			return counted(f(values...))
		}
	}
	return template.FuncMap{
		"print":    ofValues(fmt.Sprint),
		"println":  ofValues(fmt.Sprintln),
		"html":     ofValues(template.HTMLEscaper),
		"js":       ofValues(template.JSEscaper),
		"urlquery": ofValues(template.URLQueryEscaper),
		"printf": func(format string, values ...any) (string, error) {
			return ofValues(func(values ...any) string { return fmt.Sprintf(format, values...) })(values...)
		},
		"index": index,

		"secret":    func(name string) string { return string(e.values.Secrets[name]) },
		"published": func(role, name string) string { return string(e.values.Published[role][name]) },
		"names":     each(func(n Node) string { return n.Name }),
		"addresses": each(func(n Node) string { return n.Address }),
		"hostPort":  func(host string, port any) (string, error) { return counted(net.JoinHostPort(host, fmt.Sprint(port))) },
		"add":       func(a, b int) int { return a + b },
		"sub":       func(a, b int) int { return a - b },
		"trim":      strings.TrimSpace,
		"lower":     ofText(strings.ToLower),
		"upper":     ofText(strings.ToUpper),
		"quote":     ofText(func(s string) string { return "'" + EscapeQuotes(s) + "'" }),
		"base64":    ofText(func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }),
		"json":      e.json,
		"join":      e.join,
		"replace":   e.replace,
		"indent":    e.indent,
	}
}

// EscapeQuotes returns text as the function quote puts it between a shell's single quotes.
func EscapeQuotes(s string) string { return strings.ReplaceAll(s, "'", `'\''`) }

// allowValues looks at what a function is to write out, before it does.
func (e *execution) allowValues(values ...any) error {
	size := 0
	for _, value := range values {
		switch value := value.(type) {
		case string:
			size += len(value)
		case Data: // it has only the parts that the template names
			return errors.New("it cannot take the whole of the dot; give it .Cluster, .Node or .Roles")
		}
	}
	if size > maxOutput {
		return errOutput
	}
	return nil
}

func each(pick func(Node) string) func([]Node) []string {
	return func(nodes []Node) []string {
		picked := make([]string, len(nodes))
		for i, node := range nodes {
			picked[i] = pick(node)
		}
		return picked
	}
}

const noItem = "there is no item"

// index is Go's, except that a missing key is an error. No error quotes the key, which could be a secret.
func index(item reflect.Value, keys ...reflect.Value) (reflect.Value, error) {
	for _, key := range keys {
		switch {
		case item.Kind() == reflect.Slice && key.CanInt():
			if key.Int() < 0 || key.Int() >= int64(item.Len()) {
				return item, fmt.Errorf(noItem+" %d in a list of %d; test its len first", key.Int(), item.Len())
			}
			item = item.Index(int(key.Int()))
		case item.Kind() == reflect.Map && key.Kind() == reflect.String:
			item = item.MapIndex(key)
			if !item.IsValid() {
				return item, errors.New("there is no entry of that name")
			}
		default:
			return item, errors.New("it takes a list and a number, or a map and a name")
		}
	}
	return item, nil
}

func (e *execution) json(value any) (string, error) {
	if err := e.allowValues(value); err != nil {
		return "", err
	}
	encoded, err := json.Marshal(value)
	return string(encoded), errors.Join(err, e.allow(len(encoded)))
}

func (e *execution) join(separator string, items []string) (string, error) {
	size := 0
	for _, item := range items {
		size += len(item) + len(separator)
	}
	if err := e.allow(size); err != nil {
		return "", err
	}
	return strings.Join(items, separator), nil
}

func (e *execution) replace(old, with, s string) (string, error) {
	if err := e.allow(len(s) + strings.Count(s, old)*len(with)); err != nil {
		return "", err
	}
	return strings.ReplaceAll(s, old, with), nil
}

// indent moves every line to the right.
func (e *execution) indent(spaces int, s string) (string, error) {
	const widest = 100
	if spaces < 0 || spaces > widest {
		return "", fmt.Errorf("it takes 0 to %d spaces", widest)
	}
	margin := strings.Repeat(" ", spaces)
	indented, err := e.replace("\n", "\n"+margin, strings.TrimSuffix(s, "\n"))
	return margin + indented, err
}
