package results

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/internal/text"
)

// Streamed shows each line as it comes, after its node's name, on the stream that it was written to.
func Streamed(stdout, stderr io.Writer) View {
	out, errs := bufio.NewWriter(stdout), bufio.NewWriter(stderr)
	open := map[string][2]*text.Splitter{}
	return View{news: func(news api.ExecNews) error {
		lines, known := open[news.Node]
		if !known {
			lines = [2]*text.Splitter{lineWriter(out, news.Node+": "), lineWriter(errs, news.Node+": ")}
			open[news.Node] = lines
		}
		lines[0].Add(news.Stdout)
		err := out.Flush()
		lines[1].Add(news.Stderr)
		if news.Result != nil {
			lines[0].Flush()
			err = out.Flush()
			lines[1].Flush()
			delete(open, news.Node)
			for _, remark := range remarks(news.Result) {
				fmt.Fprintf(errs, "%s! %s\n", news.Node, remark)
			}
		}
		return errors.Join(err, errs.Flush())
	}}
}

// Folded shows each different result once, the commonest first.
func Folded(w io.Writer) View {
	return View{end: func(nodes []*Node) error {
		var groups [][]*Node
		places := map[[3][sha256.Size]byte]int{}
		for _, n := range nodes {
			key := [...][sha256.Size]byte{sha256.Sum256(n.stdout), sha256.Sum256(n.stderr), sha256.Sum256(fmt.Append(nil, remarks(n.Result)))}
			if _, known := places[key]; !known {
				places[key], groups = len(groups), append(groups, nil)
			}
			groups[places[key]] = append(groups[places[key]], n)
		}
		slices.SortStableFunc(groups, func(a, b []*Node) int { return len(b) - len(a) })
		out := bufio.NewWriter(w)
		for _, group := range groups {
			showGroup(out, group)
		}
		return out.Flush()
	}}
}

// showGroup indents the output, so that none can pass for a heading or a remark.
func showGroup(w io.Writer, group []*Node) {
	var names []string
	for _, n := range group {
		names = append(names, n.Name)
	}
	fmt.Fprintf(w, "== %s: %s\n", text.Count(len(group), "node"), strings.Join(names, " "))
	for _, written := range [][]byte{group[0].stdout, group[0].stderr} {
		lines := lineWriter(w, "  ")
		lines.Add(written)
		lines.Flush()
	}
	for _, remark := range remarks(group[0].Result) {
		fmt.Fprintln(w, "!", remark)
	}
}

// entry is a node in the JSON. Output that is not UTF-8 is there in base64 too, as its text has lost those bytes.
type entry struct {
	Node string `json:"node"`
	*api.ExecResult
	Stdout       string `json:"stdout"`
	Stderr       string `json:"stderr"`
	StdoutBase64 []byte `json:"stdoutBase64,omitempty"`
	StderrBase64 []byte `json:"stderrBase64,omitempty"`
}

// JSON writes a list with an entry for each node.
func JSON(w io.Writer) View {
	ifBinary := func(written []byte) []byte {
		if utf8.Valid(written) {
			return nil
		}
		return written
	}
	return View{end: func(nodes []*Node) error {
		out := bufio.NewWriter(w)
		// One entry at a time is encoded, as that can take six times the room.
		for i, n := range nodes {
			encoded, err := json.Marshal(entry{n.Name, n.Result, string(n.stdout), string(n.stderr), ifBinary(n.stdout), ifBinary(n.stderr)})
			if err != nil {
				return err
			}
			fmt.Fprint(out, []string{"[\n  ", ",\n  "}[min(i, 1)])
			writeEscaped(out, string(encoded))
		}
		fmt.Fprintln(out, "\n]")
		return out.Flush()
	}}
}

// writeEscaped also escapes the control characters that JSON allows as they are. An error stays in the writer.
func writeEscaped(out *bufio.Writer, encoded string) {
	for _, r := range encoded {
		if unicode.IsPrint(r) {
			_, _ = out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(out, `\u%04x`, unit)
		}
	}
}
