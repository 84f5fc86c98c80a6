package policy

// Decide judges a call of the named tool.
func (p Policy) Decide(tool string) Decision {
	d := Decision{Action: p.Default, Rule: "default", Tier: p.Tier}
	switch p.Default {
	case Allow:
		d.Reason = "The policy allows " + tool + " by default."
	case Ask:
		d.Reason = "The policy asks before " + tool + " by default."
	default:
		d.Action, d.Reason = Deny, "The policy denies "+tool+" by default."
	}
	return d
}
