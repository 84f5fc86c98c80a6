package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/supervisor/policy/internal/pattern"
)

// maxReadings bounds the places at which a subcommand is looked for.
const maxReadings = 32

// A Reading is one way to take a command, which a restricting rule may match.
type Reading struct {
	Text string
	// Doubt says why the command may not mean this.
	Doubt string
	// Shortened says that arguments were left out to bring a subcommand forward.
	Shortened bool
}

// Readings returns the command as it is written and as it may be meant: by the
// base name of its program, and without the flags before its subcommand.
func (c *Command) Readings() []Reading {
	name, args := c.Name(), c.words[1:]
	if name == pattern.Any {
		return []Reading{{Text: pattern.Any}, {Text: joinShown(c.words)}}
	}
	r := reader{name: name}
	r.add([]word{literal(name)}, args, Reading{})
	if program := c.words[0]; program.text != name {
		clean := path.Clean(program.text)
		r.add([]word{program}, args, Reading{})
		r.add([]word{literal(clean)}, args, Reading{})
		if !path.IsAbs(clean) {
			r.add([]word{literal("./" + clean)}, args, Reading{})
		}
	}
	if len(c.env) > 0 {
		r.add(c.env, c.words, Reading{})
	}
	if verb, ok := strings.CutPrefix(name, "git-"); ok {
		r.add([]word{literal("git"), literal(verb)}, args, Reading{})
	}
	if name == "make" || name == "gmake" {
		r.targets(args)
	} else {
		r.subcommands([]word{literal(name)}, args, "")
	}
	return r.readings
}

type reader struct {
	name     string
	readings []Reading
	tries    int
}

func (r *reader) add(head, rest []word, as Reading) {
	words := slices.Concat(head, rest)
	for _, as.Text = range texts(words) {
		if !slices.ContainsFunc(r.readings, func(o Reading) bool { return o.Text == as.Text && (o.Doubt == "" || as.Doubt != "") }) {
			r.readings = append(r.readings, as)
		}
	}
}

// shorten adds a reading that starts further on, and reports whether there is room for more.
func (r *reader) shorten(head, rest []word, doubt string) bool {
	if r.tries++; r.tries > maxReadings {
		rest, doubt = []word{literal(pattern.Any)}, "it has too many arguments to find its subcommand"
	}
	r.add(head, rest, Reading{Doubt: doubt, Shortened: true})
	return r.tries <= maxReadings
}

// globalFlags returns the flags before a subcommand that take a value, and those that take none.
func globalFlags(name string) (valued, plain string) {
	switch name {
	case "git":
		return "-C -c --git-dir --work-tree --namespace --config-env --attr-source --super-prefix",
			"-p -P --paginate --no-pager --bare --no-replace-objects --no-optional-locks --no-lazy-fetch --no-advice --literal-pathspecs --glob-pathspecs --noglob-pathspecs --icase-pathspecs"
	case "npm", "pnpm", "yarn", "bun":
		return "--prefix -C --dir --cwd --workspace --filter -F --registry --loglevel --userconfig --cache --tag --otp",
			"-g --global -s --silent -q --quiet -r --recursive --workspaces -y --yes --verbose --json --offline"
	case "docker", "podman", "docker-compose":
		return "-H --host -c --context --config -l --log-level --tlscacert --tlscert --tlskey -f --file -p --project-name --profile --env-file --project-directory",
			"-D --debug --tls --tlsverify"
	case "kubectl", "oc", "helm":
		return "-n --namespace --context --kube-context --kubeconfig --cluster --user -s --server --token --as --as-group --request-timeout -v",
			"-A --all-namespaces --insecure-skip-tls-verify --debug"
	case "go":
		return "-C", ""
	case "cargo":
		return "-C -Z --config --color", "-q --quiet -v -vv --verbose --offline --locked --frozen"
	case "pip", "pip3", "uv":
		return "--python --log --proxy --timeout --retries --cache-dir --cert --directory --project", "-q -qq --quiet -v --verbose --isolated --no-cache-dir --no-input --disable-pip-version-check"
	case "apt", "apt-get":
		return "-o -c -t", "-y --yes -q -qq --quiet --no-install-recommends"
	case "gh":
		return "-R --repo", ""
	case "aws", "gcloud":
		return "--profile --region --output --endpoint-url --query --project --account --format", "--debug --no-cli-pager -q --quiet"
	case "systemctl":
		return "-H --host -M --machine", "--user --system --now -q --quiet --no-pager"
	}
	return "", ""
}

// subcommands adds a reading for each argument that only flags and their values precede.
func (r *reader) subcommands(head, args []word, doubt string) {
	const (
		unreached = iota
		possible
		certain
	)
	valued, plain := globalFlags(r.name)
	// reach says of this argument and the next two whether a subcommand could be there.
	reach := [3]int{certain}
	for i := 0; i < len(args) && reach != [3]int{}; i, reach = i+1, [3]int{reach[1], reach[2]} {
		arg, here, why := args[i], reach[0], doubt
		if here == possible {
			why = "it is not known which of its flags take a value"
		}
		if arg.splits() && i > 0 {
			r.shorten(head, []word{literal(pattern.Any)}, why)
		}
		if here == unreached {
			continue
		}
		if i > 0 && !r.shorten(head, args[i:], why) {
			return
		}
		switch {
		case among(arg.text, valued):
			reach[2] = max(reach[2], here)
		case arg.text == "--", among(arg.text, plain), arg.isFlag() && strings.Contains(arg.text, "="), r.name == "cargo" && strings.HasPrefix(arg.text, "+"),
			arg.isFlag() && (i+2 == len(args) || i+1 < len(args) && args[i+1].isFlag()):
			reach[1] = max(reach[1], here)
			if arg.isFlag() && !strings.Contains(arg.text, "=") && !among(arg.text, plain) && arg.text != "--" {
				reach[2] = max(reach[2], possible)
			}
		case arg.isFlag(), arg.text == pattern.Word && valued != "":
			reach[1], reach[2] = max(reach[1], possible), max(reach[2], possible)
		case len(head) == 1:
			if verb := fullVerb(r.name, arg.text); verb != "" {
				r.shorten(append(head[:1:1], literal(verb)), args[i+1:], why)
			}
			// These have subcommands of subcommands, with flags between.
			if among(r.name, "docker podman kubectl oc gh aws gcloud") {
				r.subcommands([]word{head[0], arg}, args[i+1:], why)
			}
		}
	}
}

// fullVerb returns the subcommand that a built-in alias stands for, or "".
func fullVerb(name, verb string) string {
	switch {
	case name == "npm" && among(verb, "i in ins inst insta instal isntall add"), among(name, "pnpm bun") && verb == "i":
		return "install"
	case name == "npm" && among(verb, "pu pub publ publi publis"):
		return "publish"
	case name == "npm" && among(verb, "run-script rum urn"):
		return "run"
	}
	return ""
}

// targets adds a reading for each target, as make takes them anywhere among its arguments.
func (r *reader) targets(args []word) {
	head := []word{literal("make")}
	_, targets := options{"CfIoWE", "directory file makefile include-dir old-file what-if eval"}.parse(args, true)
	if slices.ContainsFunc(args, word.splits) {
		r.shorten(head, []word{literal(pattern.Any)}, "")
	}
	for i, target := range targets {
		if strings.Contains(target.text, "=") {
			continue
		}
		if !r.shorten(head, targets[i:], "") || i+1 < len(targets) && !r.shorten(head, targets[i:i+1], "") {
			return
		}
	}
}
