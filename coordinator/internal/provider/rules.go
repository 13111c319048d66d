package provider

import "github.com/muster/muster/internal/cluster"

// RuleHistory is what a provider has to know of the first release, which opened more ports and put no mark on its security rules.
// The zero value suits a cluster that a later release made.
type RuleHistory struct {
	// OpenByDefault asks for the first release's rules, as the operator has not yet approved a plan that shows which of them go.
	OpenByDefault bool
	// FirstSpec is the stored spec, while it is under those rules. A rule with no mark that it calls for is muster's.
	FirstSpec *cluster.Spec
	// Unmarked is what UnmarkedRules returned for the plan that was last approved.
	Unmarked []string
}

// UnmarkedRules returns the ids of the security rules that a survey took for muster's although they have no mark.
func UnmarkedRules(survey Survey) []string {
	if s, ok := survey.(interface{ UnmarkedRules() []string }); ok {
		return s.UnmarkedRules()
	}
	return nil
}
