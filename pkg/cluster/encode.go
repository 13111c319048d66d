package cluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML returns a cluster file that parses back to an equal Spec.
func (s *Spec) YAML() ([]byte, error) {
	// Going through JSON gives the file and the API the same keys, in the same order.
	data, err := json.Marshal(s)
	if err != nil {
		return nil, fmt.Errorf("cannot write the cluster file: %w", err)
	}
	tokens := json.NewDecoder(bytes.NewReader(data))
	tokens.UseNumber()
	node, err := nodeFromJSON(tokens)
	if err != nil {
		return nil, fmt.Errorf("cannot write the cluster file: %w", err)
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err = encoder.Encode(node); err == nil {
		err = encoder.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write the cluster file: %w", err)
	}
	return out.Bytes(), nil
}

func nodeFromJSON(tokens *json.Decoder) (*yaml.Node, error) {
	token, err := tokens.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case json.Delim:
		node := &yaml.Node{Kind: yaml.MappingNode}
		if token == '[' {
			node.Kind = yaml.SequenceNode
		}
		for tokens.More() {
			child, err := nodeFromJSON(tokens)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err := tokens.Token()
		return node, err
	case string:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: token, Style: styleOf(token)}, nil
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}, nil
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}, nil
}

var (
	plainText  = regexp.MustCompile(`^[\w/][ -~]*$`)
	scriptText = regexp.MustCompile(`^[!-~][ -~]*\n[ -~\n]*$`)
)

// styleOf quotes whatever this or another YAML reader could take for something else. The encoder adds quotes that the syntax needs.
func styleOf(text string) yaml.Style {
	_, isBoolean := booleans[strings.ToLower(text)]
	switch {
	case plainText.MatchString(text) && !isBoolean:
		return 0
	case scriptText.MatchString(text):
		return yaml.LiteralStyle
	}
	return yaml.DoubleQuotedStyle
}
