package policy

import "slices"

// Suggest returns allow rules that cover the calls.
func Suggest(calls []Call) []string {
	var rules []string
	for _, call := range calls {
		rules = append(rules, call.String())
	}
	slices.Sort(rules)
	return slices.Compact(rules)
}
