// Package results shows what "muster exec" brings back. Whatever a node writes, it reaches the terminal as text.
package results

import (
	"cmp"
	"fmt"
	"io"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/text"
)

const (
	// maxHeld bounds the output of all nodes together, for the views that show it only at the end.
	maxHeld = 256 << 20
	// maxLine is where a long line is broken.
	maxLine = 8 << 10
)

// Node is one node's part.
type Node struct {
	Name string
	// Result is nil until the node has ended.
	Result         *api.ExecResult
	stdout, stderr []byte
	// unheld counts the bytes for which there was no room.
	unheld int64
}

// View is a way to show the results.
type View struct {
	// news, which may be nil, shows each as it comes. Without it the output is held for end.
	news func(api.ExecNews) error
	end  func([]*Node) error
}

// Set gathers the results of some nodes.
type Set struct {
	view   View
	nodes  []*Node
	byName map[string]*Node
	held   int
	counts map[api.Outcome]int
}

// New returns a Set that keeps the nodes in this order.
func New(names []string, view View) *Set {
	s := &Set{view: view, byName: map[string]*Node{}, counts: map[api.Outcome]int{}}
	for _, name := range names {
		s.byName[name] = &Node{Name: name}
		s.nodes = append(s.nodes, s.byName[name])
	}
	return s
}

// Take fails only if it cannot write.
func (s *Set) Take(news api.ExecNews) error {
	n := s.byName[news.Node]
	if n == nil || n.Result != nil {
		return nil
	}
	if news.Result != nil {
		n.Result = news.Result
		n.Result.Dropped += n.unheld
		s.counts[n.Result.Outcome]++
	}
	switch size := len(news.Stdout) + len(news.Stderr); {
	case s.view.news != nil:
		return s.view.news(news)
	case n.unheld > 0 || s.held+size > maxHeld:
		n.unheld += int64(size)
	default:
		n.stdout, n.stderr, s.held = append(n.stdout, news.Stdout...), append(n.stderr, news.Stderr...), s.held+size
	}
	return nil
}

// AllWell reports whether the command has succeeded on each node that has ended.
func (s *Set) AllWell() bool {
	return len(s.counts) == 0 || (len(s.counts) == 1 && s.counts[api.Succeeded] > 0)
}

// Lose gives up on those of these nodes that have not ended.
func (s *Set) Lose(names []string, why string) {
	for _, name := range names {
		_ = s.Take(api.ExecNews{Node: name, Result: &api.ExecResult{Outcome: api.Unknown, Message: why}}) // Finish fails in any case
	}
}

// Finish shows what is left to show, and returns an error unless all went well. Nodes that have not ended were skipped, for this cause.
func (s *Set) Finish(cause string) error {
	var failure error
	for _, n := range s.nodes {
		failure = cmp.Or(failure, s.Take(api.ExecNews{Node: n.Name, Result: &api.ExecResult{Outcome: api.Skipped, Message: cause}}))
	}
	if s.view.end != nil {
		failure = cmp.Or(failure, s.view.end(s.nodes))
	}
	if failure != nil || s.AllWell() {
		return failure
	}
	return fmt.Errorf("of %s: %s", text.Count(len(s.nodes), "node"), api.Tally(s.counts))
}

// remarks returns what there is to say about a result, besides its output.
func remarks(result *api.ExecResult) (lines []string) {
	if result.Dropped > 0 {
		lines = append(lines, fmt.Sprintf("%d more bytes of output were dropped: see --max-output", result.Dropped))
	}
	if result.Outcome != api.Succeeded {
		lines = append(lines, text.Escape(string(result.Outcome)+": "+result.Message))
	}
	return lines
}

// lineWriter returns what writes each line of a node's output, after a prefix.
func lineWriter(w io.Writer, prefix string) *text.Splitter {
	return &text.Splitter{Limit: maxLine, Take: func(line string, _ bool) { fmt.Fprintln(w, prefix+text.Escape(line)) }}
}
