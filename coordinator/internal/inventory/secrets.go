package inventory

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/setting"
)

// These mark text that Ansible must not evaluate. INI has no mark, so a comment tells of a secret there.
const (
	unsafeKey     = "__ansible_unsafe"
	unsafeTag     = "!unsafe "
	secretComment = "# This file holds a secret.\n"
)

// secretKey marks a text with a secret on its way from WithSecrets to parseData.
const secretKey = "__muster_secret"

// secretText holds a secret. It is always marked, so that the mark follows it into whatever Ansible makes of it.
type secretText string

func (t secretText) appendTo(out []byte, s syntax) []byte {
	switch s {
	case inJSON:
		return append(quoteJSON(append(out, `{"`+unsafeKey+`": `...), string(t)), '}')
	case inYAML:
		out = append(out, unsafeTag...)
	}
	return strconv.AppendQuoteToASCII(out, string(t))
}

// MayHoldSecret is true of every inventory with a secret, in any format. Other text that is marked as unsafe counts too.
func MayHoldSecret(document []byte) bool {
	return slices.ContainsFunc([]string{unsafeKey, unsafeTag, secretComment}, func(mark string) bool {
		return bytes.Contains(document, []byte(mark))
	})
}

// WithSecrets returns a spec for building inventories, whose variables have the secrets that they refer to.
func WithSecrets(spec *cluster.Spec, secrets map[string][]byte) (*cluster.Spec, error) {
	if len(secrets) == 0 {
		return spec, nil
	}
	var unfit []string
	fill := func(vars map[string]setting.Data) map[string]setting.Data {
		for _, value := range vars {
			names := cluster.SecretsIn(value)
			unfit = append(unfit, slices.DeleteFunc(names, func(name string) bool { return utf8.Valid(secrets[name]) })...)
		}
		return cluster.WithSecrets(vars, secrets, func(text string) string { return `{"` + secretKey + `":` + text + "}" })
	}
	out := *spec
	out.Inventory.Vars = fill(spec.Inventory.Vars)
	out.Inventory.GroupVars = maps.Clone(spec.Inventory.GroupVars)
	for name, vars := range spec.Inventory.GroupVars {
		out.Inventory.GroupVars[name] = fill(vars)
	}
	out.Roles = slices.Clone(spec.Roles)
	for i := range out.Roles {
		out.Roles[i].Inventory.Vars = fill(spec.Roles[i].Inventory.Vars)
	}
	if len(unfit) > 0 {
		return nil, fmt.Errorf("the secret %s is not UTF-8 text, which a variable of Ansible's must be: keep it as base64", slices.Min(unfit))
	}
	return &out, nil
}
