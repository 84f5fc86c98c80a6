package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/supervisor/policy/internal/yamldoc"
)

func (r *fileReader) egress(p *Policy) fileValue {
	return func(n *yaml.Node, what string) {
		e := &netpolicy.Policy{}
		p.Egress, p.hostLines = e, map[hostKey]int{}
		hosts := func(action netpolicy.Action, to *[]string) fileField {
			return fileField{string(action), func(n *yaml.Node, what string) {
				if r.list(to, netpolicy.CanonicalEntry)(n, what); len(*to) == len(n.Content) {
					for i, entry := range slices.Backward(*to) {
						p.hostLines[hostKey{action, entry}] = n.Content[i].Line
					}
				}
			}}
		}
		r.fields(n, what, "{allow: [api.example.com]}",
			fileField{"mode", fileChoice(r, &e.Mode, netpolicy.Enforce, netpolicy.Report)},
			hosts(netpolicy.Allow, &e.Allow), hosts(netpolicy.Ask, &e.Ask), hosts(netpolicy.Deny, &e.Deny),
			fileField{"hosts", r.pins(e)},
			fileField{"http", r.httpRules(&e.HTTP)},
			fileField{"limits", r.egressLimits(&e.Limits)},
			fileField{"roots", r.list(&e.Roots, r.hostPath)},
		)
	}
}

func (r *fileReader) httpRules(to *[]netpolicy.HTTPRule) fileValue {
	const example = `{host: api.example.com, allow: ["GET /v1/**"]}`
	return func(n *yaml.Node, what string) {
		r.items(n, what, ", as in - "+example, func(n *yaml.Node) {
			rule, before := netpolicy.HTTPRule{}, len(r.faults)
			r.fields(n, "an HTTP rule", example,
				fileField{"host", r.text(func(text, _ string) (err error) {
					rule.Host, err = netpolicy.CanonicalEntry(text)
					return err
				})},
				fileField{"allow", r.some(r.list(&rule.Allow, netpolicy.CanonicalRequest))},
				fileField{"deny", r.some(r.list(&rule.Deny, netpolicy.CanonicalRequest))},
			)
			if len(r.faults) == before && (rule.Host == "" || len(rule.Allow)+len(rule.Deny) == 0) {
				r.fault(n, "an HTTP rule needs a host, and allow or deny, as in %s", example)
			}
			*to = append(*to, rule)
		})
	}
}

func (r *fileReader) egressLimits(to *netpolicy.Limits) fileValue {
	return func(n *yaml.Node, _ string) {
		r.fields(n, "the egress limits", "{connections: 100, bytes: 1GiB, idle: 10m}",
			fileField{"connections", r.text(func(text, what string) (err error) {
				if to.Connections, err = parseFileCount(text, what); err == nil && to.Connections == 0 {
					return errors.New("connections must be at least 1; to allow none, allow no host")
				}
				return err
			})},
			fileField{"bytes", r.size(&to.Bytes, 1<<10)},
			fileField{"idle", r.duration(&to.Idle, time.Second, "at least 1s")},
		)
	}
}

type hostKey struct {
	action netpolicy.Action
	entry  string
}

// EgressLine returns the line of File that has the entry which gave a verdict, or 0.
func (p Policy) EgressLine(v netpolicy.Verdict) int { return p.hostLines[hostKey{v.Action, v.Rule}] }

func (r *fileReader) pins(e *netpolicy.Policy) fileValue {
	return func(n *yaml.Node, what string) {
		r.pairs(n, what, "{db.internal: 127.0.0.1}", func(key, value *yaml.Node) {
			r.text(func(text, _ string) error {
				name, address, err := netpolicy.CanonicalPin(key.Value, text)
				if _, again := e.Hosts[name]; again && err == nil {
					return fmt.Errorf("%s is pinned twice; remove one", name)
				}
				if e.Hosts == nil {
					e.Hosts = map[string]string{}
				}
				e.Hosts[name] = address
				return err
			})(value, "a pinned address")
		})
	}
}

// secrets quotes no source in a message, since a slip may have put the secret there.
func (r *fileReader) secrets(to *[]Secret) fileValue {
	const example = "{from_env: GITHUB_TOKEN, hosts: [api.github.com]}"
	return func(n *yaml.Node, what string) {
		r.pairs(n, what, "GITHUB_TOKEN: "+example, func(key, value *yaml.Node) {
			s, before := Secret{Name: key.Value}, len(r.faults)
			if !isVariableName(s.Name) {
				r.fault(key, "a secret is named like a variable, with letters, digits and _")
			}
			if value.Kind == yaml.ScalarNode && !yamldoc.IsNull(value) {
				r.fault(value, "a policy never holds a secret's value; name its source, as in %s", example)
				return
			}
			r.fields(value, "a secret", example,
				fileField{"from_env", r.text(func(text, _ string) error {
					if s.FromEnv = strings.TrimSpace(text); !isVariableName(s.FromEnv) {
						return errors.New("from_env is the name of a variable, without $; write it like GITHUB_TOKEN")
					}
					return nil
				})},
				fileField{"from_file", r.text(func(text, _ string) (err error) {
					s.FromFile, err = r.hostPath(text)
					return err
				})},
				fileField{"hosts", r.list(&s.Hosts, netpolicy.CanonicalEntry)},
			)
			if len(r.faults) == before && ((s.FromEnv == "") == (s.FromFile == "") || len(s.Hosts) == 0) {
				r.fault(key, "a secret needs hosts, and one of from_env and from_file, as in %s", example)
			}
			*to = append(*to, s)
		})
	}
}

func isVariableName(name string) bool {
	const digits = "0123456789"
	return name != "" && !strings.Contains(digits, name[:1]) && strings.Trim(name, digits+"_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
}
