package netfilter

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// nftObject has the fields of a table, a chain, a rule, a set and a map. libnftables-json(5) describes them.
type nftObject struct {
	Family, Table, Name, Chain string
	Hook, Policy               string
	Type, Flags                any
	Elem                       []any
	Expr                       []map[string]any
}

// nftTable is a table that is being read.
type nftTable struct {
	Table
	// sets has the elements of the named sets and maps, by "@name".
	sets  map[string][]any
	rules []nftObject
}

// ParseNftables reads the output of "nft --json list ruleset", and returns the tables that IPv4 or IPv6 passes through.
func ParseNftables(listing []byte, ipv4 bool) ([]Table, error) {
	var document struct{ Nftables []map[string]nftObject }
	if err := json.Unmarshal(listing, &document); err != nil {
		return nil, fmt.Errorf("cannot read nft's listing: %w", err)
	}
	families := []string{"inet", "ip6"}
	if ipv4 {
		families = []string{"inet", "ip"}
	}
	var inOrder []*nftTable
	byName := map[string]*nftTable{}
	for _, item := range document.Nftables {
		for kind, object := range item {
			if kind == "table" && slices.Contains(families, object.Family) && !mayBeDormant(object.Flags) {
				name := object.Family + " " + object.Name
				byName[name] = &nftTable{Table: Table{Name: name, chains: map[string][]rule{}}, sets: map[string][]any{}}
				inOrder = append(inOrder, byName[name])
			} else if table := byName[object.Family+" "+object.Table]; table != nil {
				table.add(kind, object)
			}
		}
	}
	var tables []Table
	for _, table := range inOrder {
		for _, object := range table.rules {
			table.chains[object.Chain] = append(table.chains[object.Chain], table.rulesOf(object.Expr)...)
		}
		tables = append(tables, table.Table)
	}
	return tables, nil
}

// mayBeDormant distrusts a flag that it does not know, because nft 1.0.6 garbles a table's only one.
func mayBeDormant(flags any) bool {
	list, isList := flags.([]any)
	if !isList && flags != nil {
		list = []any{flags}
	}
	return slices.ContainsFunc(list, func(flag any) bool { return flag != "owner" && flag != "persist" })
}

func (t *nftTable) add(kind string, object nftObject) {
	switch kind {
	case "set", "map":
		t.sets["@"+object.Name] = object.Elem
	case "rule":
		t.rules = append(t.rules, object)
	case "chain":
		if object.Hook == "input" || object.Hook == "prerouting" {
			t.entries = append(t.entries, entry{chain: object.Name, nat: object.Type == "nat", dropsTheRest: object.Policy == "drop"})
		}
	}
}

// nftVerdicts counts a packet that is handed to a program as let through.
var nftVerdicts = map[string]verdict{
	"accept": accept, "queue": accept, "tproxy": accept, "synproxy": accept, "drop": drop, "reject": drop,
	"dnat": redirect, "redirect": redirect, "jump": jump, "goto": goTo, "return": goBack,
}

// rulesOf returns one rule, or one for each element of a verdict map.
func (t *nftTable) rulesOf(statements []map[string]any) []rule {
	var conditions []condition
	for _, statement := range statements {
		for kind, body := range statement {
			switch {
			case nftVerdicts[kind] != carryOn:
				return []rule{{conditions, nftVerdicts[kind], textAt(body, "target")}}
			case kind == "vmap":
				return t.rulesOfMap(conditions, body)
			case kind == "match":
				conditions = append(conditions, t.conditionsOf(at(body, "left"), textAt(body, "op"), at(body, "right"))...)
			case kind != "counter" && kind != "log" && kind != "mangle":
				conditions = append(conditions, condition{})
			}
		}
	}
	return nil
}

func (t *nftTable) rulesOfMap(conditions []condition, vmap any) (rules []rule) {
	elements, known := t.elements(at(vmap, "data"))
	if !known {
		return []rule{{conditions: conditions, verdict: accept}}
	}
	for _, element := range elements {
		pair, _ := element.([]any)
		if len(pair) != 2 {
			continue
		}
		statement, _ := pair[1].(map[string]any)
		for _, r := range t.rulesOf([]map[string]any{statement}) {
			r.conditions = slices.Concat(conditions, t.conditionsOf(at(vmap, "key"), "==", pair[0]))
			rules = append(rules, r)
		}
	}
	return rules
}

var nftFields = map[string]field{
	"meta nfproto": family, "meta l4proto": protocol, "meta iif": inInterface, "meta iifname": inInterface,
	"meta pkttype": packetType, "ct state": state,
	"ip protocol": protocol, "ip saddr": source, "ip daddr": destination,
	"ip6 nexthdr": protocol, "ip6 saddr": source, "ip6 daddr": destination,
	"tcp dport": port, "udp dport": port, "sctp dport": port, "th dport": port,
}

func (t *nftTable) conditionsOf(left any, op string, right any) (conditions []condition) {
	header := textAt(left, "payload", "protocol")
	name := header + " " + textAt(left, "payload", "field")
	for _, kind := range []string{"meta", "ct"} {
		if key := textAt(left, kind, "key"); key != "" {
			name = kind + " " + key
		}
	}
	// To read a header is to ask for its protocol.
	switch header {
	case "ip":
		conditions = []condition{{field: family, values: []string{"ipv4"}}}
	case "ip6":
		conditions = []condition{{field: family, values: []string{"ipv6"}}}
	case "tcp", "udp", "icmp", "icmpv6", "igmp", "sctp", "dccp", "udplite", "esp", "ah":
		conditions = []condition{{field: protocol, values: []string{header}}}
	}

	cond := condition{field: nftFields[name], negated: op == "!="}
	if name == "ct status" && right == "dnat" {
		cond.field = state
	}
	elements, known := t.elements(right)
	if _, isMask := right.([]any); !known || (isMask && op != "in") || !slices.Contains([]string{"==", "!=", "in"}, op) {
		cond.field = unknown
	}
	for _, element := range elements {
		cond.values = append(cond.values, nftValue(element))
	}
	return append(conditions, cond)
}

// elements takes a named set, a set that is written out, a list of flags or a single value.
func (t *nftTable) elements(expression any) (elements []any, known bool) {
	if name, _ := expression.(string); strings.HasPrefix(name, "@") {
		elements, known = t.sets[name]
		return elements, known
	}
	if set := at(expression, "set"); set != nil {
		expression = set
	}
	if list, isList := expression.([]any); isList {
		return list, true
	}
	return []any{expression}, true
}

// nftValue returns "" for one that it cannot read.
func nftValue(element any) string {
	switch value := element.(type) {
	case string:
		return value
	case float64:
		return strconv.Itoa(int(value))
	}
	if inner := at(element, "elem", "val"); inner != nil {
		return nftValue(inner)
	}
	if prefix := at(element, "prefix"); prefix != nil {
		return nftValue(at(prefix, "addr")) + "/" + nftValue(at(prefix, "len"))
	}
	if pair, _ := at(element, "range").([]any); len(pair) == 2 {
		return nftValue(pair[0]) + "-" + nftValue(pair[1])
	}
	return ""
}

// at follows keys through nested objects, and returns nil when one is missing.
func at(value any, keys ...string) any {
	for _, key := range keys {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

func textAt(value any, keys ...string) string {
	text, _ := at(value, keys...).(string)
	return text
}
