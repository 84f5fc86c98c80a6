package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/cordon-run/cordon/supervisor/policy"
)

// classify compares deciding a command with starting the shell that would run it.
func (b *bench) classify() error {
	const script = "cd p && CGO_ENABLED=0 go test ./... 2>&1 | tail -5"
	c, err := policy.NewClassifier(manyRules(1000))
	if err != nil {
		return err
	}
	spawn := runner{name: "bash -c true", args: []string{"bash", "-c", "true"}}
	var spawns, decisions []time.Duration
	for range b.rounds {
		took, _, err := spawn.run()
		if err != nil {
			return err
		}
		// One decision a round, so that it finds the caches as cold as a real call does.
		start := time.Now()
		d := c.Decide(policy.Call{Tool: "Bash", Script: script})
		spawns, decisions = append(spawns, took), append(decisions, time.Since(start))
		if d.Action != policy.Allow {
			return fmt.Errorf("the typical command is not allowed: %s", d.Reason)
		}
	}
	fmt.Printf("\n%-52s %9s %9s\n", fmt.Sprintf("Classifying, %d rounds", b.rounds), "p50 ms", "p95 ms")
	median := func(name string, t []time.Duration) time.Duration {
		slices.Sort(t)
		fmt.Printf("  %-50s %9.3f %9.3f\n", name, t[len(t)/2].Seconds()*1e3, t[len(t)*95/100].Seconds()*1e3)
		return t[len(t)/2]
	}
	judge("decision / spawn", ratio(median("three commands against 1,000 rules", decisions), median(spawn.name, spawns)), 0.1, "x")
	return nil
}

// manyRules mixes the three actions. A tenth of the rules are for go, and a tenth for paths.
func manyRules(n int) policy.Policy {
	p := policy.Policy{Default: policy.Ask}
	for _, match := range []string{"Bash(cd *)", "Bash(go test *)", "Bash(tail *)"} {
		p.Rules = append(p.Rules, policy.Rule{Action: policy.Allow, Match: match})
	}
	for i := len(p.Rules); i < n; i++ {
		format := "Bash(tool%d run *)"
		switch {
		case i%100 == 2:
			format = "Bash(* --unsafe%d *)"
		case i%20 == 0:
			format = "Bash(go task%d *)"
		case i%20 == 10:
			format = "Bash(go test -tags=t%d *)"
		case i%10 == 1:
			format = "Read(secrets%d/**)"
		}
		p.Rules = append(p.Rules, policy.Rule{Action: []policy.Action{policy.Allow, policy.Ask, policy.Deny}[i%3], Match: fmt.Sprintf(format, i)})
	}
	return p
}
