package keys

import (
	"fmt"
	"strings"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/doctor"
	"github.com/muster/muster/coordinator/internal/state"
	"github.com/muster/muster/internal/text"
)

const maxNamed = 8

// reroot notes that every node's config names a root that is withdrawn. It returns the tokens that servers have yet to use.
func reroot(tx *state.Tx, s *state.State) map[string]string {
	tokens := map[string]string{}
	for _, n := range tx.Roster.Nodes() {
		if n.Spent {
			continue
		}
		n.Rerooted = true
		// One with a key on record may have lost the answer, and ask again. An unused join file is tied to no server, and so ends.
		if !n.Reported() && (!n.Adopted || n.PublicKey != nil) {
			tokens[n.Identity().String()] = s.CA.Token(n.Identity())
		}
	}
	return tokens
}

// noteRoot records whether a node has taken up the present root, when it says which keyring it holds.
func noteRoot(live *state.Live, message state.Message) {
	n := message.Link.Node
	if message.KeyringID == 0 || !n.Rerooted {
		return
	}
	root := n.Root
	switch message.KeyringID {
	case live.KeyringID:
		root = live.Secrets.RootID()
	case live.Secrets.Keyring().IDWithoutRoots():
		root = ""
	}
	if root != n.Root {
		n.Root = root
		live.Touch(n)
	}
}

// exposed says who would still take the holder of an earlier root for the coordinator, and what to do about each.
func exposed(v *state.View) (who, fixes []string) {
	var away, unenrolled, old, users []string
	root := v.Secrets.RootID()
	for _, n := range v.Roster.Nodes() {
		switch {
		case !n.Rerooted || n.Root == root || !n.Wanted():
		case !n.MayBeEnrolled() && n.Adopted:
		case !n.MayBeEnrolled():
			unenrolled = append(unenrolled, n.Name)
		case n.RunsEarlierLevel():
			old = append(old, n.Name)
		default:
			away = append(away, n.Name)
		}
	}
	for _, c := range v.Access {
		if c.Root != root && c.Live() {
			users = append(users, c.Name)
		}
	}
	for _, group := range []struct {
		names     []string
		what, fix string
	}{
		{away, "%s, not in touch since or with a full disk", "mend %s, which then catches up, or run muster replace"},
		{unenrolled, "%s, yet to enrol, with a token that earlier backups have too", "unless %s comes up at once, run muster replace"},
		{old, "%s, with an agent that is too old", "run muster upgrade for %s"},
		{users, "the context file of %s", "have %s run muster access refresh"},
	} {
		if names := text.List(group.names, maxNamed); names != "" {
			who, fixes = append(who, fmt.Sprintf(group.what, names)), append(fixes, fmt.Sprintf(group.fix, names))
		}
	}
	return who, fixes
}

// Examine has a check only once the root has been rotated.
func (m *Manager) Examine() []api.Check {
	return state.Read(m.state, func(v *state.View) []api.Check {
		if len(v.Secrets.Bridges) == 0 {
			return nil
		}
		who, fixes := exposed(v)
		if len(who) == 0 {
			return []api.Check{{Check: "root", Result: doctor.OK, Message: "every node and context file trusts the present root alone"}}
		}
		return []api.Check{{Check: "root", Result: doctor.Warn, Message: "an earlier root is still trusted by " + strings.Join(who, "; "),
			Fix: strings.Join(fixes, "; ")}}
	})
}

// rootOutcome is what the operator is told after a rotation of the root.
func (m *Manager) rootOutcome() string {
	outcome := "The root CA, the issuing CA, the token key and the gossip key are new. Nodes now refuse a coordinator from any earlier backup: take another."
	if check := m.Examine()[0]; check.Result != doctor.OK {
		outcome += "\nWarning: " + check.Message + ".\nTry:     " + check.Fix + "."
	}
	return outcome
}
