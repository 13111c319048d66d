package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/output"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/pkg/client"
)

// display shows a changing status: redrawn in place on a terminal, and as a line for each change in a pipe.
type display interface {
	show(status client.Status, elapsed time.Duration)
	// clear makes way for the last word.
	clear()
}

// terminal returns nil unless a stream is one.
func terminal(stream any) *os.File {
	if file, ok := stream.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return file
	}
	return nil
}

func newDisplay(w io.Writer) display {
	if file := terminal(w); file != nil && os.Getenv("TERM") != "dumb" {
		return &screen{file: file}
	}
	return &lines{w: w}
}

func describeNode(n client.Node) string {
	if n.Reason == "" {
		return fmt.Sprintf("%s: %s", n.Name, n.Phase)
	}
	return fmt.Sprintf("%s: %s: %s", n.Name, n.Phase, n.Reason)
}

// tally returns, for example, "6 nodes (2 booting, 4 ready)".
func tally(status client.Status) string {
	counts := map[string]int{}
	for _, n := range status.Nodes {
		counts[n.Phase]++
	}
	total := text.Count(len(status.Nodes), "node")
	var parts []string
	for _, phase := range api.Phases {
		if counts[phase] == len(status.Nodes) && counts[phase] > 0 {
			return total + " " + phase
		} else if counts[phase] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[phase], phase))
		}
	}
	if len(parts) == 0 {
		return "no nodes"
	}
	return total + " (" + strings.Join(parts, ", ") + ")"
}

type lines struct {
	w    io.Writer
	last client.Status
}

func (l *lines) show(status client.Status, elapsed time.Duration) {
	say := func(line string) { fmt.Fprintf(l.w, "[%6.1fs] %s\n", elapsed.Seconds(), line) }
	for _, task := range status.Work.Doing {
		if !slices.Contains(l.last.Work.Doing, task) {
			say(text.Line(task, 300))
		}
	}
	if r := status.Rollout; r.State == client.RolloutRunning && len(r.Batch) > 0 && r.Message != l.last.Rollout.Message {
		say(r.Message)
	}
	before := map[string]client.Node{}
	for _, n := range l.last.Nodes {
		before[n.Name] = n
	}
	for _, n := range status.Nodes {
		old := before[n.Name]
		if n.Phase != old.Phase || n.Reason != old.Reason {
			say(describeNode(n))
		}
		if old.Name != "" && old.Container != n.Container && old.Phase == n.Phase && n.Phase == client.Ready {
			say(fmt.Sprintf("%s: container %s", n.Name, n.Container))
		}
		delete(before, n.Name)
	}
	for _, n := range l.last.Nodes {
		if _, gone := before[n.Name]; gone {
			say(n.Name + ": removed")
		}
	}
	l.last = status
}

func (*lines) clear() {}

type screen struct {
	file *os.File
	// drawn is how many lines the last frame took.
	drawn int
}

func (s *screen) show(status client.Status, elapsed time.Duration) {
	width, height, err := term.GetSize(int(s.file.Fd()))
	if err != nil || width < 20 || height < 5 {
		width, height = 80, 24
	}
	s.draw(frame(status, elapsed, width, height))
}

func (s *screen) clear() { s.draw(nil) }

func (s *screen) draw(rows []string) {
	var out strings.Builder
	if s.drawn > 0 {
		fmt.Fprintf(&out, "\r\x1b[%dA\x1b[J", s.drawn) // back to the frame's first line, and erase from there
	}
	for _, row := range rows {
		out.WriteString(row + "\n")
	}
	s.drawn = len(rows)
	fmt.Fprint(s.file, out.String())
}

// frame returns rows that fit the terminal. Where not every node does, those that are ready give way.
func frame(status client.Status, elapsed time.Duration, width, height int) []string {
	rows := []string{fmt.Sprintf("%s  %s", elapsed.Round(time.Second), tally(status))}
	if work := status.Work; work.Running {
		rows = append(rows, fmt.Sprintf("%d of %s made  %s", work.Done, text.Count(work.Total, "change"), text.Line(strings.Join(work.Doing, ", "), width)))
	}
	if message := status.Rollout.Message; message != "" {
		rows = append(rows, text.Line(message, width))
	}
	nodes, room := status.Nodes, height-len(rows)-2
	if len(nodes) > room {
		nodes = slices.DeleteFunc(slices.Clone(nodes), func(n client.Node) bool { return n.Phase == client.Ready })
		nodes = nodes[:min(len(nodes), room)]
	}
	var table bytes.Buffer
	_ = output.Print(&table, output.Text, nodes, func(w io.Writer, nodes []client.Node) { // a buffer cannot fail
		for _, n := range nodes {
			fmt.Fprintf(w, "  %s\t%s\t%s\t%s\n", n.Name, n.Phase, n.Container, n.Reason)
		}
	})
	for line := range strings.Lines(table.String()) {
		rows = append(rows, strings.TrimSuffix(line, "\n"))
	}
	if hidden := len(status.Nodes) - len(nodes); hidden > 0 {
		rows = append(rows, fmt.Sprintf("  and %d more", hidden))
	}
	for i, row := range rows {
		if len(row) >= width { // bytes are never fewer than columns
			rows[i] = strings.ToValidUTF8(row[:width-4], "") + "..."
		}
	}
	return rows
}
