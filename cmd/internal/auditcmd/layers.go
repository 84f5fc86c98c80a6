package auditcmd

import (
	"slices"
	"strings"

	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// findPolicy is replaced in tests, which cannot write the system's ceiling.
var findPolicy = policy.Find

// layers are a policy and the ceiling that it is held within.
type layers struct {
	own     policy.Policy
	ceiling *policy.Classifier
}

func loadLayers(file string) (l layers, err error) {
	var ceiling *policy.Policy
	if l.own, ceiling, err = findPolicy(file); err == nil && ceiling != nil {
		l.ceiling, err = policy.NewClassifier(*ceiling)
	}
	return l, err
}

// classifier compiles the policy as change leaves a shallow copy of it.
func (l layers) classifier(change func(*policy.Policy)) (*policy.Classifier, error) {
	change(&l.own)
	c, err := policy.NewClassifier(l.own)
	if err != nil {
		return nil, err
	}
	return c.Within(l.ceiling), nil
}

// incomplete says that the log does not have all that a record's decision rested on.
func incomplete(e audit.Entry) bool {
	return slices.ContainsFunc(slices.Concat(e.Cut, e.NotUTF8), func(field string) bool {
		return strings.HasPrefix(field, "call.input") || strings.HasPrefix(field, "call.original") || field == "connection.host"
	})
}
