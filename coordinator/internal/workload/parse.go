package workload

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/muster/muster/internal/text"
)

const (
	// maxTemplate bounds a template's own text, and maxFormat the format of a printf.
	maxTemplate = 1 << 20
	maxFormat   = 256
	// These bound the stack of a run, which a template that called itself could overflow.
	maxNesting   = 32
	maxDefined   = 32
	maxArguments = 32
	// ownName stands for the template in the errors of text/template.
	ownName = "t"
)

// mistake is a fault of a template. Its line is 0 when unknown.
type mistake struct {
	line  int
	cause string
}

func (m *mistake) Error() string {
	if m.line == 0 {
		return m.cause
	}
	return fmt.Sprintf("line %d of the template: %s", m.line, m.cause)
}

var libraryError = text.NewPattern(`(?s)^template: [^:]*:(\d+)(?::\d+)?: (?:executing "[^"]*" at (<.*?>): )?(.*)$`)

// explain turns an error of text/template into a mistake.
func explain(err error) *mistake {
	parts := libraryError.FindStringSubmatch(err.Error())
	if parts == nil {
		return &mistake{cause: err.Error()}
	}
	line, _ := strconv.Atoi(parts[1]) // the pattern has only digits there
	cause := strings.NewReplacer("workload.", "", " started at "+ownName+":", " that starts on line ").Replace(parts[3])
	return &mistake{line, strings.TrimPrefix(parts[2]+": "+cause, ": ")}
}

// reference is a name that a template uses, with its line. One of a published value has a role too.
type reference struct {
	line       int
	role, name string
}

// parsed is a template, and all that it can read. Only that is given to it, so nothing else changes its result or reaches its nodes.
type parsed struct {
	template *template.Template
	source   string

	secrets, published, roles, fields []reference
	shared                            []sharedReference
	// allRoles means that it uses .Roles as a whole, and ownNode that it uses .Node.
	allRoles, ownNode bool
	fault             *mistake
	// calls has the templates that each one uses. visiting is the one being read, and depth how deep in it.
	calls    map[string][]*parse.TemplateNode
	visiting string
	depth    int
}

func parseTemplate(source string) (*parsed, error) {
	if len(source) > maxTemplate {
		return nil, errors.New("it is larger than 1 MiB, the limit for a template; make it smaller")
	}
	t, err := template.New(ownName).Option("missingkey=error").Funcs(new(execution).functions()).Parse(source)
	if err != nil {
		return nil, explain(err)
	}
	p := &parsed{template: t, source: source, calls: map[string][]*parse.TemplateNode{}}
	defined := t.Templates()
	if len(defined) > 1+maxDefined {
		return nil, fmt.Errorf("it defines more than %d templates, the limit; define fewer", maxDefined)
	}
	slices.SortFunc(defined, func(a, b *template.Template) int { return strings.Compare(a.Name(), b.Name()) })
	for _, each := range defined {
		p.visiting = each.Name()
		p.visit(each.Root)
		addCheckpoint(each.Root)
	}
	p.refuseRecursion(ownName, map[string]bool{})
	if p.fault != nil {
		return nil, p.fault
	}
	return p, nil
}

// refuseRecursion follows a template's calls. open has each that has been entered, and says whether it has yet to be left.
func (p *parsed) refuseRecursion(name string, open map[string]bool) {
	open[name] = true
	for _, call := range p.calls[name] {
		if isOpen, entered := open[call.Name]; isOpen {
			p.refuse(call, fmt.Sprintf("the template %.80q would call itself; use range", call.Name))
		} else if !entered {
			p.refuseRecursion(call.Name, open)
		}
	}
	open[name] = false
}

// addCheckpoint has a list write nothing whenever it begins. text/template cannot be cancelled, but it stops when a write fails.
func addCheckpoint(list *parse.ListNode) {
	list.Nodes = slices.Insert(list.Nodes, 0, parse.Node(&parse.TextNode{NodeType: parse.NodeText, Pos: list.Pos}))
}

func (p *parsed) lineOf(node parse.Node) int {
	return 1 + strings.Count(p.source[:node.Position()], "\n")
}

func (p *parsed) refuse(node parse.Node, cause string) {
	if p.fault == nil {
		p.fault = &mistake{p.lineOf(node), cause}
	}
}

func (p *parsed) visit(node parse.Node) {
	switch node := node.(type) {
	case *parse.ListNode:
		if node != nil {
			for _, child := range node.Nodes {
				p.visit(child)
			}
		}
	case *parse.PipeNode:
		if node != nil {
			for i, command := range node.Cmds {
				p.visitCommand(command, i > 0)
			}
		}
	case *parse.ActionNode:
		p.visit(node.Pipe)
	case *parse.TemplateNode:
		p.calls[p.visiting] = append(p.calls[p.visiting], node)
		p.visit(node.Pipe)
	case *parse.IfNode:
		p.visitBranch(node.BranchNode)
	case *parse.WithNode:
		p.visitBranch(node.BranchNode)
	case *parse.RangeNode:
		p.visitBranch(node.BranchNode)
		addCheckpoint(node.List)
	case *parse.ChainNode:
		p.visit(node.Node)
		p.visitFields(node, node.Field)
	case *parse.FieldNode, *parse.VariableNode:
		p.visitFields(node, fieldsOf(node))
	case *parse.IdentifierNode:
		p.visitCommand(&parse.CommandNode{Pos: node.Pos, Args: []parse.Node{node}}, false)
	}
}

func (p *parsed) visitBranch(branch parse.BranchNode) {
	p.depth++
	defer func() { p.depth-- }()
	if p.depth > maxNesting {
		p.refuse(&branch, fmt.Sprintf("if, else if, range and with are nested more than %d deep, the limit; write it more flatly", maxNesting))
		return
	}
	p.visit(branch.Pipe)
	p.visit(branch.List)
	p.visit(branch.ElseList)
}

// fieldsOf returns the names after the dots of .A.B or $x.A.B.
func fieldsOf(node parse.Node) []string {
	switch node := node.(type) {
	case *parse.FieldNode:
		return node.Ident
	case *parse.VariableNode:
		return node.Ident[1:]
	}
	return nil
}

func (p *parsed) visitFields(node parse.Node, fields []string) {
	for i, field := range fields {
		used := reference{line: p.lineOf(node), name: field}
		if i > 0 && fields[i-1] == "Roles" {
			p.roles = append(p.roles, used)
			continue
		}
		if i > 0 && isSharedField(fields[i-1]) {
			p.shared = append(p.shared, sharedReference{used, fields[i-1]})
			continue
		}
		if isSharedField(field) && i == len(fields)-1 {
			p.shared = append(p.shared, sharedReference{reference{line: used.line}, field})
		}
		p.fields = append(p.fields, used)
		p.ownNode = p.ownNode || field == "Node"
		p.allRoles = p.allRoles || (field == "Roles" && i == len(fields)-1)
	}
}

// quotedArguments returns the texts that a list of arguments starts with.
func quotedArguments(args []parse.Node) (texts []string) {
	for _, arg := range args {
		literal, is := arg.(*parse.StringNode)
		if !is {
			break
		}
		texts = append(texts, literal.Text)
	}
	return texts
}

// visitCommand looks at one command of a pipeline. piped means that it gets a last argument from the one before.
func (p *parsed) visitCommand(command *parse.CommandNode, piped bool) {
	args := command.Args
	function, isCall := args[0].(*parse.IdentifierNode)
	if isCall {
		args = p.visitCall(function, args[1:], piped)
	}
	for _, arg := range args {
		p.visit(arg)
	}
}

// visitCall returns the arguments that are still to be visited.
func (p *parsed) visitCall(function *parse.IdentifierNode, args []parse.Node, piped bool) []parse.Node {
	quoted := quotedArguments(args)
	takesOnly := func(count int) bool { return len(quoted) == count && len(args) == count && !piped }
	switch {
	case len(args) > maxArguments:
		p.refuse(function, fmt.Sprintf("%s has more than %d arguments, the limit; call it twice", function.Ident, maxArguments))
	case function.Ident == "secret" && takesOnly(1):
		p.secrets = append(p.secrets, reference{line: p.lineOf(function), name: quoted[0]})
	case function.Ident == "secret":
		p.refuse(function, `secret takes one name in quotes, as in {{ secret "token" }}`)
	case function.Ident == "published" && takesOnly(2):
		p.published = append(p.published, reference{p.lineOf(function), quoted[0], quoted[1]})
	case function.Ident == "published":
		p.refuse(function, `published takes a role and a name, both in quotes, as in {{ published "db" "ca" }}`)
	case function.Ident == "printf" && (len(quoted) == 0 || len(quoted[0]) > maxFormat):
		// Otherwise a node's text could be taken for a format.
		p.refuse(function, fmt.Sprintf(`printf takes a format in quotes, of up to %d bytes, as in {{ printf "%%03d" .Node.Index }}`, maxFormat))
	case function.Ident == "index" && len(args) > 1:
		// A role with a hyphen in its name can only be reached this way.
		if fields, keys := fieldsOf(args[0]), quotedArguments(args[1:]); len(fields) > 0 && len(keys) > 0 {
			p.visitFields(args[0], append(slices.Clone(fields), keys[0]))
			return args[1:]
		}
	}
	return args
}
