package netfilter

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

// iptablesWord matches a word, or a quoted comment that may look like options.
var iptablesWord = text.NewPattern(`"(?:[^"\\]|\\.)*"|\S+`)

// ParseIptables reads the output of iptables-save or ip6tables-save.
func ParseIptables(listing string) []Table {
	var tables []Table
	for line := range strings.Lines(listing) {
		if name, isTable := strings.CutPrefix(strings.TrimSpace(line), "*"); isTable {
			tables = append(tables, Table{Name: name, chains: map[string][]rule{}})
			continue
		}
		words := iptablesWord.Regexp().FindAllString(line, -1)
		if len(tables) == 0 || len(words) < 2 {
			continue
		}
		table := &tables[len(tables)-1]
		if chain, isChain := strings.CutPrefix(words[0], ":"); isChain {
			table.chains[chain] = nil
			if chain == "INPUT" || chain == "PREROUTING" {
				table.entries = append(table.entries, entry{chain: chain, nat: table.Name == "nat", dropsTheRest: words[1] == "DROP"})
			}
		} else if words[0] == "-A" {
			table.chains[words[1]] = append(table.chains[words[1]], iptablesRule(words[2:], table.chains))
		}
	}
	return tables
}

// iptablesTargets lacks those that only log or mark a packet. A program that is handed one may let it through.
var iptablesTargets = map[string]verdict{
	"ACCEPT": accept, "NFQUEUE": accept, "QUEUE": accept, "TPROXY": accept, "SYNPROXY": accept,
	"DROP": drop, "REJECT": drop, "DNAT": redirect, "REDIRECT": redirect, "RETURN": goBack,
}

var iptablesFields = map[string]field{
	"-p": protocol, "-i": inInterface, "-s": source, "-d": destination, "--dport": port, "--dports": port,
	"--state": state, "--ctstate": state, "--pkt-type": packetType,
}

// plainModules match by their options alone. Any other may match by itself, as "-m limit" and "-m socket" do.
var plainModules = []string{"tcp", "udp", "sctp", "multiport", "state", "conntrack", "pkttype", "comment"}

func iptablesRule(words []string, chains map[string][]rule) (r rule) {
	for i := 0; i+1 < len(words); i++ {
		option, argument, negated := words[i], words[i+1], i > 0 && words[i-1] == "!"
		switch {
		case !strings.HasPrefix(option, "-"):
		case option == "-j" || option == "-g":
			r.verdict, r.target = iptablesTargets[argument], argument
			if _, isChain := chains[argument]; isChain {
				r.verdict = map[string]verdict{"-j": jump, "-g": goTo}[option]
			}
			return r // the rest is for the target
		case option == "--comment":
			i++
		case option == "-m" && slices.Contains(plainModules, argument):
		case option == "--tcp-flags" && i+2 < len(words) && words[i+2] == "SYN":
			// A connection's first packet has that flag alone.
			r.conditions = append(r.conditions, condition{state, []string{"new"}, negated})
		default:
			f := iptablesFields[option]
			r.conditions = append(r.conditions, condition{f, iptablesValues(f, argument), negated})
		}
	}
	return r
}

func iptablesValues(f field, argument string) []string {
	switch f {
	case inInterface:
		if prefix, wild := strings.CutSuffix(argument, "+"); wild {
			argument = prefix + "*"
		}
	case port:
		argument = strings.ReplaceAll(argument, ":", "-")
	case state:
		argument = strings.ToLower(argument)
	}
	return strings.Split(argument, ",")
}
