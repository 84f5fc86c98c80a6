package policycmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/trial"
	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/supervisor/policy"
)

const editHelp = `
The file keeps its comments and layout, and is replaced at one stroke. If it
would not load afterwards, or would fail its tests, it is left as it was.`

func someEntries(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("name a rule or a host, as in: %s 'Bash(make test *)'", cmd.CommandPath())
	}
	return nil
}

// splitEntries sorts arguments into rules and hosts, the hosts in their one spelling.
func splitEntries(args []string) (rules, hosts []string, err error) {
	for _, arg := range args {
		if !trial.IsHost(arg) {
			rules = append(rules, strings.TrimSpace(arg))
			continue
		}
		if info, err := os.Stat(arg); err == nil && info.Mode().IsRegular() {
			return nil, nil, fmt.Errorf("%s is a file here, and would be taken for a host; write 'Read(%[1]s)' or 'Edit(%[1]s)', or add a port if you mean a host", arg)
		}
		host, err := netpolicy.CanonicalEntry(arg)
		if err != nil {
			return nil, nil, trial.NotHost(err)
		}
		hosts = append(hosts, host)
	}
	return rules, hosts, nil
}

func (c commands) add(action policy.Action) *cobra.Command {
	short := map[policy.Action]string{
		policy.Allow: "Allow calls or hosts",
		policy.Ask:   "Make calls or hosts need approval",
		policy.Deny:  "Deny calls or hosts",
	}[action]
	cmd := &cobra.Command{
		Use:               string(action) + " RULE|HOST...",
		Short:             short,
		Long:              short + ". A rule that is there already takes the flags given.\n" + editHelp,
		Example:           fmt.Sprintf("  cordon policy %s 'Bash(make deploy *)' --reason 'Agreed with ops.'\n  cordon policy %[1]s '*.example.org' db.internal:5432", action),
		Args:              someEntries,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	rule := policy.Rule{Action: action}
	file := fileFlag(cmd, "edit")
	cmd.Flags().StringVar(&rule.Reason, "reason", "", "tell the agent this `TEXT` when the rule decides")
	if action != policy.Deny {
		cmd.Flags().StringVar((*string)(&rule.Tier), "tier", "", "run the calls in `TIER`: namespace, container, microvm or wasm")
		cmd.Flags().StringSliceVar(&rule.Egress, "egress", nil, "grant `HOST` while one of the calls runs")
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		matches, hosts, err := splitEntries(args)
		if err != nil {
			return err
		}
		if len(hosts) > 0 && (rule.Reason != "" || rule.Tier != "" || len(rule.Egress) > 0) {
			return fmt.Errorf("%s is a host, and only a rule takes --reason, --tier or --egress; leave them out", hosts[0])
		}
		var rules []policy.Rule
		for _, rule.Match = range matches {
			rules = append(rules, rule)
		}
		var known []policy.Warning
		rev, err := policy.EditFile(file.String(), func(e *policy.Editor) error {
			known = c.lint(e.Policy())
			if err := e.AddRules(rules...); err != nil {
				return err
			}
			return e.AddHosts(action, hosts...)
		})
		if err != nil {
			return err
		}
		summary := string(action) + " " + describe(matches, hosts)
		if rev.Changed {
			printLine(cmd.OutOrStdout(), "Saved %s: %s", rev.Policy.File, summary)
		} else {
			printLine(cmd.OutOrStdout(), "%s already has: %s", rev.Policy.File, summary)
		}
		// What was wrong before and has nothing to do with this edit is for "check" to say.
		for _, w := range c.lint(rev.Policy) {
			old := slices.ContainsFunc(known, func(k policy.Warning) bool { return k.Rule == w.Rule })
			if !old || slices.Contains(matches, w.Rule) || slices.Contains(hosts, w.Rule) {
				printWarning(cmd.ErrOrStderr(), w)
			}
		}
		return c.report(rev, summary)
	}
	return cmd
}

// lint returns the warnings for a policy that is being edited, within the ceiling if that loads.
func (c commands) lint(p policy.Policy) []policy.Warning {
	_, ceiling, err := c.find(p.File)
	if err != nil {
		ceiling = nil
	}
	return trial.EntryWarnings(p, ceiling)
}

func describe(rules, hosts []string) string {
	all := slices.Clone(rules)
	for _, host := range hosts {
		all = append(all, "the host "+host)
	}
	return strings.Join(all, ", ")
}

func (c commands) remove() *cobra.Command {
	var only string
	cmd := &cobra.Command{
		Use:     "rm RULE|HOST...",
		Aliases: []string{"remove"},
		Short:   "Remove rules or hosts",
		Long:    "Remove rules or hosts, whatever their action unless --action names one.\n" + editHelp,
		Example: `  cordon policy rm 'Bash(git push *)'
  cordon policy rm --action deny uploads.example.org`,
		Args:              someEntries,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	file := fileFlag(cmd, "edit")
	cmd.Flags().StringVar(&only, "action", "", "remove only those with `ACTION`: allow, ask or deny")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		actions := []policy.Action{policy.Allow, policy.Ask, policy.Deny}
		if cmd.Flags().Changed("action") {
			if !slices.Contains(actions, policy.Action(only)) {
				return fmt.Errorf("%q is not an action; write allow, ask or deny", only)
			}
			actions = []policy.Action{policy.Action(only)}
		}
		matches, hosts, err := splitEntries(args)
		if err != nil {
			return err
		}
		var removed, absent []string
		rev, err := policy.EditFile(file.String(), func(e *policy.Editor) error {
			for i, entry := range slices.Concat(matches, hosts) {
				remove, before := e.RemoveRule, len(removed)
				if i >= len(matches) {
					remove = e.RemoveHost
				}
				for _, action := range actions {
					if found, err := remove(action, entry); err != nil {
						return err
					} else if found {
						removed = append(removed, string(action)+" "+entry)
					}
				}
				if len(removed) == before {
					absent = append(absent, entry)
				}
			}
			if len(removed) == 0 {
				return errNothingToDo
			}
			return nil
		})
		if err != nil && !errors.Is(err, errNothingToDo) {
			return err
		}
		for _, entry := range absent {
			printLine(cmd.ErrOrStderr(), `%s does not have %s; "cordon policy explain" shows what decides a call.`, cmp.Or(file.String(), policy.UserFile()), entry)
		}
		summary := strings.Join(removed, ", ")
		if rev.Changed {
			printLine(cmd.OutOrStdout(), "Removed from %s: %s", rev.Policy.File, summary)
		}
		return c.report(rev, "remove "+summary)
	}
	return cmd
}

// errNothingToDo keeps an edit from making a file where there was none.
var errNothingToDo = errors.New("nothing to do")
