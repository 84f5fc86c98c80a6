package policy

import "slices"

// grants returns the entries that some layer grants the call.
func (c *Classifier) grants(verdicts []verdict) []string {
	var kept []string
	for _, v := range verdicts {
		for _, entry := range v.grants {
			if !slices.Contains(kept, entry) {
				kept = append(kept, entry)
			}
		}
	}
	return kept
}
