package yamldoc

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
)

var (
	booleans    = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}
	plainNumber = text.NewPattern(`^(0|-?[1-9][0-9]*|-?(0|[1-9][0-9]*)\.(0|[0-9]*[1-9]))$`)
	jsonNumber  = text.NewPattern(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)
	// oddNumber is what YAML readers would change, or disagree on: 3.10, 0644, 1_000, 1e3, 0x1f, 22:22.
	oddNumber = text.NewPattern(`^[-+]?(([0-9][0-9_]*(\.[0-9_]*)?|\.[0-9][0-9_]*)([eE][-+]?[0-9]+)?|0x[0-9a-fA-F_]+|0[ob][0-7_]+|` +
		`[1-9][0-9_]*(:[0-5]?[0-9])+|[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*|\.(inf|Inf|INF|nan|NaN|NAN))$`)
)

// ErrAmbiguous is about a plain scalar that Ansible and Heat would turn into a number other than the one that is written.
var ErrAmbiguous = errors.New("it could be a number or text; put it in quotes, or write the number in plain digits")

// Boolean reads true, yes, on and their opposites, in any case.
func Boolean(text string) (truth, ok bool) {
	truth, ok = booleans[strings.ToLower(text)]
	return truth, ok
}

// Scalar returns a scalar as JSON, with the type that PyYAML gives it for Ansible and Heat. A date is text.
func (v *Value) Scalar() (string, error) {
	truth, isBoolean := Boolean(v.Text)
	switch {
	case v.Null:
		return "null", nil
	// PyYAML knows yes, Yes and YES, but not yEs.
	case isBoolean && (v.Tag == "!!bool" || v.Plain && (v.Text == strings.ToUpper(v.Text) || v.Text[1:] == strings.ToLower(v.Text[1:]))):
		return strconv.FormatBool(truth), nil
	case plainNumber.MatchString(v.Text) && (v.Plain || v.Tag == "!!int" && !strings.Contains(v.Text, ".")):
		return v.Text, nil
	case v.Tag == "!!float" && jsonNumber.MatchString(v.Text):
		if !strings.ContainsAny(v.Text, ".eE") && v.Text != "-0" {
			return v.Text + ".0", nil
		}
		return v.Text, nil
	case v.Tag == "!!bool" || v.Tag == "!!int" || v.Tag == "!!float":
		return "", errors.New("it is not a plain " + v.Tag + "; correct it, or remove the tag")
	case v.Plain && oddNumber.MatchString(v.Text):
		return "", ErrAmbiguous
	}
	return JSONText(v.Text), nil
}

// JSONText returns text as a JSON string.
func JSONText(text string) string {
	encoded, _ := json.Marshal(text) // a string cannot fail
	return string(encoded)
}
