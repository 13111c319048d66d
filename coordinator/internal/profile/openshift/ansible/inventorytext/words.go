// Package inventorytext reads the small languages inside an Ansible inventory: the words of a host's line, host patterns,
// and the Python literals that give an INI file's values their types.
//
// Ansible uses Python's shlex and ast for these. Go's shell and Starlark parsers differ from them on what inventories hold,
// such as a # inside a word, "\." and u'text'. No error repeats the text, as it may hold a password.
package inventorytext

import (
	"errors"
	"strings"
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
