package policy

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/policy/internal/yamldoc"
)

const fileVersion = 1

func parseOver(base Policy, name string, data []byte) (Policy, error) {
	r, err := newFileReader(name, data)
	if err != nil {
		return Policy{}, err
	}
	return r.load(base)
}

func newFileReader(name string, data []byte) (*fileReader, error) {
	if len(data) > maxFileSize {
		return nil, FileErrors{{File: name, Message: "the file is over 1 MiB, the most that a policy may be; check that it is the right file"}}
	}
	doc, err := yamldoc.Parse(data)
	if err != nil {
		return nil, FileErrors{{File: name, Line: err.Line, Column: err.Column, Message: err.Message}}
	}
	return &fileReader{name: name, doc: doc}, nil
}

func (r *fileReader) load(base Policy) (Policy, error) {
	p := r.policy(base)
	if len(r.faults) == 0 {
		r.runTests(p)
	}
	if err := r.err(); err != nil {
		return Policy{}, err
	}
	return p, nil
}

// policy reads the file's keys into p.
func (r *fileReader) policy(p Policy) Policy {
	root := r.doc.Root
	if root == nil {
		r.fault(&yaml.Node{Line: 1, Column: 1}, `the policy is empty; begin with "version: %d", or write one with "cordon policy init --force"`, fileVersion)
		return p
	}
	if root.Kind == yaml.MappingNode && !r.version(root) {
		return p
	}
	p.File, _ = filepath.Abs(r.name) // Without a current folder, no relative name was read.
	skip := func(*yaml.Node, string) {}
	r.fields(root, "the policy", `"version: 1"`,
		fileField{"version", skip},
		fileField{"default", fileChoice(r, &p.Default, Allow, Ask, Deny)},
		fileField{"mode", r.mode(&p.Mode)},
		fileField{"tier", r.tier(&p.Tier)},
		fileField{"image", r.str(&p.Image)},
		fileField{"images", r.some(r.list(&p.Images, checkImagePattern))},
		fileField{"only", r.some(r.list(&p.Only, checkOnlyPath))},
		fileField{"limits", r.limits(&p.Limits)},
		fileField{"templates", r.templates(&p)},
		fileField{"rules", r.rules(&p.Rules)},
		fileField{"hooks", r.hooks(&p.Hooks)},
		fileField{"brakes", r.brakes(&p.Brakes)},
		fileField{"egress", r.egress(&p)},
		fileField{"secrets", r.secrets(&p.Secrets)},
		fileField{"wasm", r.wasm(&p.Wasm)},
		fileField{"audit", r.audit(&p.Audit)},
		fileField{"delivery", r.delivery(&p.Delivery)},
		fileField{"brief", r.brief(&p.Brief)},
		fileField{"default_view", r.defaultView(&p.Brief.Default)},
		fileField{"tests", r.tests(&p.Tests)},
		fileField{"$schema", r.str(new(string))},
	)
	if p.Image != "" && len(p.Images) > 0 && !listsImage(p.Images, p.Image) {
		r.fault(yamldoc.Get(root, "image"), "the image %.60q is not among images, so no call could run; add it there", p.Image)
	}
	r.checkLanguages(p)
	return p
}

// version reports whether to read on: a later version's keys are not mistakes.
func (r *fileReader) version(root *yaml.Node) bool {
	n := yamldoc.Get(root, "version")
	if n == nil {
		r.fault(root, `the version is missing; begin with "version: %d"`, fileVersion)
		return true
	}
	version, _ := strconv.ParseFloat(strings.TrimSpace(n.Value), 64)
	if version > fileVersion {
		r.fault(n, "the policy has version %.20s, and this Cordon knows only %d; upgrade Cordon", n.Value, fileVersion)
		return false
	}
	if version != fileVersion {
		r.fault(n, `%.20q is not a version of policies; write "version: %d"`, n.Value, fileVersion)
	}
	return true
}

func (r *fileReader) mode(to *Mode) fileValue {
	return r.text(func(text, what string) error {
		mode, err := fileChoose(text, what, "normal", Plan)
		if mode == Plan {
			*to = Plan
		}
		return err
	})
}

func (r *fileReader) tier(to *sandbox.Tier) fileValue {
	return r.text(func(text, _ string) (err error) {
		*to, err = parseFileTier(text)
		return err
	})
}

func parseFileTier(text string) (sandbox.Tier, error) {
	return fileChoose(text, "tier", sandbox.Namespace, sandbox.Container, sandbox.MicroVM, sandbox.Wasm)
}

func checkOnlyPath(text string) (string, error) {
	_, err := NewClassifier(Policy{Only: []string{text}})
	return strings.TrimSpace(text), err
}

func (r *fileReader) limits(to *Limits) fileValue {
	// Each is tried among valid ones, so that Validate's complaint is about it alone.
	limit := func(key string, read func(l *Limits, text string) error) fileField {
		return fileField{key, r.text(func(text, _ string) error {
			trial := Default()
			if err := read(&trial.Limits, text); err != nil {
				return err
			}
			return errors.Join(trial.Validate(), read(to, text))
		})}
	}
	return func(n *yaml.Node, what string) {
		r.fields(n, what, "{timeout: 2m, memory: 2GiB}",
			limit("timeout", func(l *Limits, text string) (err error) { l.Timeout, err = ParseDuration(text); return err }),
			limit("memory", func(l *Limits, text string) (err error) { l.Memory, err = ParseSize(text); return err }),
			limit("cpus", func(l *Limits, text string) (err error) { l.CPUs, err = parseFileCPUs(text); return err }),
			limit("pids", func(l *Limits, text string) (err error) { l.Pids, err = parseFileCount(text, "pids"); return err }),
			limit("disk", func(l *Limits, text string) (err error) { l.Disk, err = ParseSize(text); return err }),
			limit("output", func(l *Limits, text string) error {
				size, err := ParseSize(text)
				l.Output = int(min(size, 1<<31-1))
				return err
			}),
			fileField{"require", r.flag(&to.Require)},
		)
	}
}

func parseFileCPUs(text string) (float64, error) {
	if n, ok := decimal(strings.TrimSpace(text)); ok {
		return n, nil
	}
	return 0, fmt.Errorf("cpus cannot be %.60q; write a number such as 2 or 0.5", text)
}

func (r *fileReader) rules(to *[]Rule) fileValue {
	return func(n *yaml.Node, what string) {
		r.items(n, what, `, as in "- deny: Bash(git push *)"`, func(n *yaml.Node) { *to = append(*to, r.rule(n)) })
	}
}

func (r *fileReader) rule(n *yaml.Node) (rule Rule) {
	rule.Line = n.Line
	match := func(action Action) fileField {
		return fileField{string(action), func(n *yaml.Node, what string) {
			switch {
			case rule.Action != "":
				r.fault(n, `this rule already has %s; put "- " before %s to begin another`, rule.Action, action)
			case n.Kind == yaml.SequenceNode:
				r.fault(n, `a rule has one pattern; give each a line of its own that begins "- %s: "`, action)
			default:
				rule.Action, rule.Line = action, n.Line
				if r.str(&rule.Match)(n, what); rule.Match != "" {
					r.checkMatch(n, rule)
				}
			}
		}}
	}
	before := len(r.faults)
	r.fields(n, "a rule", `"- deny: Bash(git push *)"`,
		match(Allow), match(Ask), match(Deny),
		fileField{"reason", r.str(&rule.Reason)},
		fileField{"tier", r.tier(&rule.Tier)},
		fileField{"image", r.str(&rule.Image)},
		fileField{"limits", r.limits(&rule.Limits)},
		fileField{"egress", r.list(&rule.Egress, netpolicy.CanonicalEntry)},
	)
	r.checkTier(n, rule)
	if rule.Action == "" && len(r.faults) == before {
		r.fault(n, `this rule has no allow, ask or deny; add one, or remove the "-" if it continues the rule above`)
	}
	return rule
}

func (r *fileReader) checkMatch(n *yaml.Node, rule Rule) {
	if _, fault := compileTyped(rule); fault != nil {
		r.fault(r.doc.Inside(n, strings.Index(n.Value, rule.Match)+fault.Offset), "%v", fault)
	}
}

// compileTyped also refuses the spaces that pasting brings, with which a deny
// would look right and match nothing.
func compileTyped(source Rule) (*rule, *RuleError) {
	compiled, fault := compileRule(source)
	if i := strings.IndexFunc(source.Match, func(r rune) bool { return r == '\u200b' || r > unicode.MaxASCII && unicode.IsSpace(r) }); i >= 0 {
		fault = faultAt(i, "it has an unusual space, %U; type a plain one, or match it with *", []rune(source.Match[i:])[0])
	}
	if fault != nil {
		fault.Match = source.Match
	}
	return compiled, fault
}

func (r *fileReader) hooks(to *[]Hook) fileValue {
	const example = "{tools: [Bash], command: [./check.sh, --strict]}"
	return func(n *yaml.Node, what string) {
		r.items(n, what, ", as in - "+example, func(n *yaml.Node) {
			hook, before := Hook{Line: n.Line}, len(r.faults)
			r.fields(n, "a hook", example,
				fileField{"tools", r.some(r.list(&hook.Tools, checkHookTool))},
				fileField{"command", r.list(&hook.Command, func(arg string) (string, error) { return arg, nil })},
				fileField{"timeout", r.duration(&hook.Timeout, 1, "more than zero, such as 10s")},
			)
			if len(hook.Command) == 0 && len(r.faults) == before {
				r.fault(n, "this hook has no command; add one such as command: [./check.sh, --strict]")
			}
			*to = append(*to, hook)
		})
	}
}

// checkHookTool matters because a misspelt name would switch the hook off.
func checkHookTool(name string) (string, error) {
	return fileChoose(name, "a hook's tool", toolNames...)
}

func (r *fileReader) brakes(to *Brakes) fileValue {
	return func(n *yaml.Node, what string) {
		r.fields(n, what, "{denials: 20, pause: 1m}",
			fileField{"calls_per_hour", r.count(&to.CallsPerHour)},
			fileField{"denials", r.count(&to.Denials)},
			fileField{"repeats", r.count(&to.Repeats)},
			fileField{"pause", r.duration(&to.Pause, 0, "0 or more")},
		)
	}
}

func (r *fileReader) audit(to *Audit) fileValue {
	return func(n *yaml.Node, what string) {
		r.fields(n, what, "{keep: 90d, max_size: 1GiB}",
			// 90 and 6m, meant as days and months, would empty the log.
			fileField{"keep", r.duration(&to.Keep, 24*time.Hour, "at least a day, written with its unit, such as 90d")},
			fileField{"max_size", r.size(&to.MaxSize, 1<<20)},
		)
	}
}
