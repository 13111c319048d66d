// Package inventorytext reads the small languages inside an Ansible inventory: the words of a host's line, host patterns,
// and the Python literals that give an INI file's values their types.
//
// Ansible uses Python's shlex and ast for these. Go's shell and Starlark parsers differ from them on what inventories hold,
// such as a # inside a word, "\." and u'text'. No error repeats the text, as it may hold a password.
package inventorytext

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
)

// Words splits a host's line at spaces, takes away its quotes, and drops its comment.
func Words(line string) ([]string, error) {
	var words []string
	var word strings.Builder
	var quote byte
	started := false
	finish := func() {
		if started {
			words = append(words, word.String())
		}
		word.Reset()
		started = false
	}
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && quote != '\'':
			i++
			if i == len(line) {
				return nil, errors.New("the line ends in a backslash; Ansible joins no lines, so write the host on one")
			}
			if quote == '"' && line[i] != '"' && line[i] != '\\' {
				word.WriteByte(c)
			}
			word.WriteByte(line[i])
			started = true
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			word.WriteByte(c)
		case c == '\'' || c == '"':
			quote, started = c, true
		case c == ' ' || c == '\t':
			finish()
		case c == '#':
			finish()
			return words, nil
		default:
			word.WriteByte(c)
			started = true
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed; close it on this line")
	}
	finish()
	return words, nil
}

const (
	// MaxHosts is the most that one pattern may stand for.
	MaxHosts   = 10_000
	maxPattern = 255
	letters    = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

var (
	// Without brackets, an IPv6 address has no port.
	bracketsAndPort = text.NewPattern(`^\[(.+)\]:(\d+)$`)
	hostAndPort     = text.NewPattern(`^((?:[^:\[\]]|\[[^\]]*\])+):(\d+)$`)

	errRange   = errors.New("cannot read the range; write it as [1:3], [01:10], [a:f] or, with a step, [0:8:2]")
	errTooMany = fmt.Errorf("this stands for more than %d hosts, the limit; narrow the range", MaxHosts)
)

// Hosts returns the names that a pattern such as node[01:20].example.test:2222 stands for, and its port if it has one.
func Hosts(pattern string) (names []string, port string, err error) {
	switch {
	case pattern == "" || len(pattern) > maxPattern:
		return nil, "", fmt.Errorf("a host's name has 1 to %d characters; correct it", maxPattern)
	case strings.HasSuffix(pattern, ":"):
		return nil, "", errors.New("a host's name ends in a colon; remove it, or add the port")
	}
	for _, form := range []text.Pattern{bracketsAndPort, hostAndPort} {
		if parts := form.FindStringSubmatch(pattern); parts != nil {
			pattern, port = parts[1], cmp.Or(strings.TrimLeft(parts[2], "0"), "0")
			break
		}
	}
	names = []string{""}
	for {
		head, rest, hasRange := strings.Cut(pattern, "[")
		if !hasRange {
			return joined(names, head, []string{""}), port, nil
		}
		bounds, tail, closed := strings.Cut(rest, "]")
		if !closed {
			return nil, "", errRange
		}
		values, err := expand(strings.Split(bounds, ":"))
		if err != nil {
			return nil, "", err
		} else if len(names)*len(values) > MaxHosts {
			return nil, "", errTooMany
		}
		names, pattern = joined(names, head, values), tail
	}
}

// joined returns each start, followed by the middle and each end.
func joined(starts []string, middle string, ends []string) (names []string) {
	for _, start := range starts {
		for _, end := range ends {
			names = append(names, start+middle+end)
		}
	}
	return names
}

// expand returns the values from the first bound to the second, both included. A third is the step.
func expand(bounds []string) (values []string, err error) {
	if len(bounds) == 2 {
		bounds = append(bounds, "1")
	} else if len(bounds) != 3 {
		return nil, errRange
	}
	first, last := cmp.Or(bounds[0], "0"), bounds[1]
	step, err := strconv.ParseInt(bounds[2], 10, 32)
	if err != nil || step < 1 {
		return nil, errRange
	}
	from, to := int64(strings.Index(letters, first)), int64(strings.Index(letters, last))
	if len(first) == 1 && len(last) == 1 && from >= 0 && to >= from {
		for i := from; i <= to; i += step {
			values = append(values, letters[i:i+1])
		}
		return values, nil
	}
	from, firstErr := strconv.ParseInt(first, 10, 32)
	to, lastErr := strconv.ParseInt(last, 10, 32)
	width := 0
	if len(first) > 1 && first[0] == '0' {
		width = len(first)
	}
	switch {
	case firstErr != nil || lastErr != nil:
		return nil, errRange
	case width > 0 && width != len(last):
		return nil, errors.New("a range with leading zeros needs as many digits at each end, as in [01:10]")
	case (to-from)/step >= MaxHosts:
		return nil, errTooMany
	}
	for i := from; i <= to; i += step {
		values = append(values, fmt.Sprintf("%0*d", width, i))
	}
	return values, nil
}
