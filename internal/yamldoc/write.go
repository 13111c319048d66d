package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/muster/muster/internal/text"
)

// Write returns a node as a file.
func Write(node *yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(node), encoder.Close())
	return out.Bytes(), err
}

// Text returns a node that every reader takes for that text.
func Text(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Style: styleOf(text)}
}

// FromJSON returns a JSON value as a node, with its keys in order.
func FromJSON(data []byte) (*yaml.Node, error) {
	tokens := json.NewDecoder(bytes.NewReader(data))
	tokens.UseNumber()
	return nodeFromJSON(tokens)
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
		return Text(token), nil
	case json.Number:
		if !plainNumber.MatchString(string(token)) {
			return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!float", Value: string(token), Style: yaml.TaggedStyle}, nil
		}
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}, nil
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}, nil
}

var (
	plainText  = text.NewPattern(`^[\w/][ -~]*$`)
	scriptText = text.NewPattern(`^[!-~][ -~]*\n[ -~\n]*$`)
)

// styleOf quotes whatever this or another YAML reader could take for something else. The encoder adds quotes that the syntax needs.
func styleOf(text string) yaml.Style {
	_, isBoolean := Boolean(text)
	switch {
	case plainText.MatchString(text) && !isBoolean && !oddNumber.MatchString(text):
		return 0
	case scriptText.MatchString(text):
		return yaml.LiteralStyle
	}
	return yaml.DoubleQuotedStyle
}
