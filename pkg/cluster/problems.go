package cluster

import "fmt"

// Problem is one mistake in a cluster file.
type Problem struct {
	// Line counts from 1, and is 0 when unknown.
	Line int
	// Path is the key's place, as in roles[1].count.
	Path    string
	Message string
}

type problems struct{ list []Problem }

// add records a mistake at a key. The message gives the cause and the fix.
func (p *problems) add(path, format string, args ...any) {
	p.list = append(p.list, Problem{Path: path, Message: fmt.Sprintf(format, args...)})
}
