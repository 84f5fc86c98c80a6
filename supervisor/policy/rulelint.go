package policy

// A Warning is about a rule that loads, but likely does not do what was meant.
type Warning struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Rule    string `json:"rule"`
	Message string `json:"message"`
}

// Lint finds rules that have no effect.
func (c *Classifier) Lint() []Warning {
	var warnings []Warning
	for _, l := range c.layers {
		seen := map[string]bool{}
		for _, r := range l.rules {
			if seen[r.canonical()] {
				warnings = append(warnings, Warning{l.File, r.Line, r.Match, "an earlier rule matches the same calls; remove one"})
			}
			seen[r.canonical()] = true
		}
	}
	return warnings
}
