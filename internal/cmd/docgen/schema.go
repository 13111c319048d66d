package main

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// schema is a JSON Schema of draft 7, which is the one that every editor knows.
type schema struct {
	Dialect     string   `json:"$schema,omitempty"`
	Ref         string   `json:"$ref,omitempty"`
	Title       string   `json:"title,omitempty"`
	Description string   `json:"description,omitempty"`
	Type        []string `json:"type,omitempty"`
	Pattern     string   `json:"pattern,omitempty"`
	Enum        []string `json:"enum,omitempty"`

	Required      []string           `json:"required,omitempty"`
	MinProperties int                `json:"minProperties,omitempty"`
	MaxProperties int                `json:"maxProperties,omitempty"`
	Properties    map[string]*schema `json:"properties,omitempty"`
	// Others is false, or the schema of a map's values.
	Others any     `json:"additionalProperties,omitempty"`
	Items  *schema `json:"items,omitempty"`

	AnyOf []*schema `json:"anyOf,omitempty"`
	If    *schema   `json:"if,omitempty"`
	Else  *schema   `json:"else,omitempty"`
}

// schema returns what the file may have for s. An optional key may be emptied: "" undoes a default, and a set of keys or
// a list whose entries are all commented out is null.
func (s *shape) schema(optional bool) *schema {
	out := &schema{Type: []string{"object"}}
	var short *shape
	switch s.kind {
	case reflect.Slice:
		out = &schema{Type: []string{"array"}, Items: s.element.schema(false)}
		if s.element.kind == reflect.Invalid {
			short = s.element
		} else if s.element.shorthand != nil {
			short = s.element.shorthand.shape
		}
	case reflect.Map:
		out.Others = s.element.schema(true)
	case reflect.Struct:
		out.Properties, out.Others = map[string]*schema{}, false
		for _, k := range s.keys {
			out.Properties[k.name] = k.schema(!k.required)
			out.Properties[k.name].Description = k.meaning
			if k.required {
				out.Required = append(out.Required, k.name)
			}
		}
		if s.shorthand != nil {
			short = s.shorthand.shape
		}
	default:
		if optional && len(s.oneOf) > 0 {
			return &schema{Enum: append(slices.Clone(s.oneOf), "")}
		}
		return &schema{Type: s.types, Pattern: s.pattern, Enum: s.oneOf}
	}
	if optional {
		out.Type = append(out.Type, "null")
	}
	if short != nil {
		return &schema{AnyOf: []*schema{out, short.schema(s.kind == reflect.Struct)}}
	}
	return out
}

// clusterSchema adds what the types do not say: defaults, and that there is one provider.
func clusterSchema(spec *shape) (string, error) {
	root := spec.schema(false)
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", "A muster cluster file"
	root.Properties["provider"].MinProperties, root.Properties["provider"].MaxProperties = 1, 1

	role := root.Properties["roles"].Items
	defaults := &schema{Type: []string{"object", "null"}, Properties: map[string]*schema{}, Others: false,
		Description: "`defaults` takes any key of a role except `name`, and gives it to every role."}
	for name := range role.Properties {
		if name != "name" {
			defaults.Properties[name] = &schema{Ref: "#/properties/roles/items/properties/" + name}
		}
	}
	root.Properties["defaults"] = defaults
	role.Required = slices.DeleteFunc(role.Required, func(name string) bool { return name == "count" })
	counted := &schema{Type: []string{"object"}, Required: []string{"count"}}
	root.If = &schema{Required: []string{"defaults"}, Properties: map[string]*schema{"defaults": counted}}
	root.Else = &schema{Properties: map[string]*schema{"roles": {Items: counted}}}

	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(root)
	return out.String(), err
}
