package policy

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/supervisor/policy/internal/pattern"
)

// maxMatch bounds a rule's text, and with it the cost of matching.
const maxMatch = 4096

var toolNames = []string{
	"Bash", "Read", "Write", "Edit", "Glob", "Grep", "RunCode", "Wasm", declared, "ReadOutput", "JobOutput", "JobInput", "JobKill", messageTool, uploadTool,
	artifactTool, terminalTool,
}

// declared is how rules and hooks name the tools that a policy declares.
const declared = "Tool"

// A RuleError says what is wrong with a rule, and how to mend it.
type RuleError struct {
	// Index is the rule's place in Policy.Rules or, if Only is set, the pattern's in Policy.Only.
	Index int
	Only  bool
	Line  int
	Match string
	// Offset is the byte of Match at which the fault lies.
	Offset  int
	Message string
}

func (e *RuleError) Error() string {
	if e.Only {
		return fmt.Sprintf("the path %.200q: %s", e.Match, e.Message)
	}
	return fmt.Sprintf("the rule %.200q: %s", e.Match, e.Message)
}

func faultAt(offset int, format string, args ...any) *RuleError {
	return &RuleError{Offset: offset, Message: fmt.Sprintf(format, args...)}
}

// A rule is a Rule made ready for matching.
type rule struct {
	Rule
	index int
	tool  string
	// bare says that it matches every call of its tool. Otherwise, by tool:
	bare    bool
	command pattern.Pattern
	path    pathPattern
	// name is the language of RunCode, or that of a declared tool, or the words of an Artifact rule.
	name string
	// byName is command with its program cut to the base name.
	byName pattern.Pattern
	// subcommand says that it names a program, and that no flag comes next.
	subcommand bool
}

// restricts reports whether a command must not escape r by its spelling.
func (r *rule) restricts() bool {
	return r.Action != Allow || r.Tier != "" || r.Image != "" || r.Limits != Limits{}
}

// canonical is the same for rules that match the same calls in the same words.
func (r *rule) canonical() string {
	switch {
	case r.bare:
		return r.tool
	case r.tool == "Bash":
		return "Bash(" + r.command.String() + ")"
	case r.name != "":
		return r.tool + "(" + r.name + ")"
	}
	return r.tool + "(" + r.path.String() + ")"
}

func compileRule(source Rule) (*rule, *RuleError) {
	if len(source.Match) > maxMatch {
		return nil, faultAt(maxMatch, "it is longer than %d bytes; shorten it with *", maxMatch)
	}
	if source.Action != Allow && source.Action != Ask && source.Action != Deny {
		return nil, faultAt(0, "%q is not an action; write allow, ask or deny", source.Action)
	}
	tool, inner, offset, fault := splitRule(source.Match)
	if fault != nil {
		return nil, fault
	}
	r := &rule{Rule: source, tool: tool, bare: offset == 0}
	switch {
	case r.bare:
	case strings.TrimSpace(inner) == "":
		fault = faultAt(0, "the parentheses are empty; write %s alone to match all its calls", tool)
	case tool == "Bash":
		fault = r.compileCommand(inner)
	case tool == "Read" || tool == "Edit" || tool == "Wasm" || tool == uploadTool:
		r.path, fault = compilePath(inner, source.Action != Allow)
	case strings.TrimSpace(inner) == "*":
		r.bare = true
	case tool == "RunCode":
		if r.name = language(inner); r.name == "" {
			fault = faultAt(0, "%q is not a language of RunCode; write it like RunCode(python)", inner)
		}
	case tool == declared:
		r.name = strings.TrimSpace(inner)
		if err := checkToolName(r.name); err != nil {
			fault = faultAt(0, "%v", err)
		}
	case tool == artifactTool:
		var words []string
		words, fault = artifactWords(inner)
		r.name = strings.Join(words, " ")
	case tool == "Write":
		return nil, faultAt(0, "Write takes no path; write Edit(%s), which covers Write too", inner)
	case tool == "Glob" || tool == "Grep":
		return nil, faultAt(0, "%s takes no path; write Read(%s), which covers Glob and Grep too", tool, inner)
	default:
		fault = faultAt(0, "%s takes no pattern; write %[1]s alone", tool)
	}
	if fault != nil {
		fault.Offset += offset
		return nil, fault
	}
	return r, nil
}

func (r *rule) compileCommand(source string) *RuleError {
	p, err := pattern.Compile(source)
	if err != nil {
		return faultAt(err.Offset, "%s", err.Message)
	}
	words := p.Words()
	if len(words) == 0 {
		return faultAt(0, "it names no command; write it like Bash(git push *)")
	}
	r.command, r.byName, r.bare = p, p, p.All()
	r.subcommand = p.Prefix() != "" && (len(words) == 1 || words[1][0] != '-')
	// Cutting scripts/* to * would match every program.
	if dir, name := path.Split(words[0]); dir != "" && name != "" && !strings.Contains(dir, "=") && strings.HasPrefix(p.Prefix(), words[0]) {
		r.byName = p.WithProgram(name)
	}
	return nil
}

// splitRule reads Tool or Tool(inner). The offset of inner is zero if there is none.
func splitRule(text string) (tool, inner string, offset int, fault *RuleError) {
	head, rest, open := strings.Cut(text, "(")
	tool = strings.TrimSpace(head)
	if !slices.Contains(toolNames, tool) {
		return "", "", 0, faultAt(0, "%s", unknownTool(tool, strings.TrimSpace(text)))
	}
	if !open {
		return tool, "", 0, nil
	}
	inner, closed := strings.CutSuffix(strings.TrimRight(rest, " \t\r\n"), ")")
	if !closed {
		return "", "", 0, faultAt(len(text), "it must end with a closing parenthesis")
	}
	return tool, inner, len(head) + 1, nil
}

func unknownTool(tool, text string) string {
	tools := toolNames
	first, rest, _ := strings.Cut(strings.Replace(text, ":", " ", 1), " ")
	for _, name := range tools {
		if strings.EqualFold(name, tool) {
			return "tools are named with capitals; write " + name + text[len(tool):]
		}
		if strings.EqualFold(name, first) {
			return fmt.Sprintf("the pattern goes in parentheses; write %s(%s)", name, strings.TrimSpace(rest))
		}
	}
	switch {
	case tool == "WebFetch" || tool == "WebSearch":
		return "there is no " + tool + " tool; name hosts under egress.allow or egress.deny"
	case tool == "Brief":
		return "rules know that tool by its main name; write " + messageTool
	case tool == "MultiEdit" || tool == "NotebookEdit":
		return "there is no " + tool + " tool; write Edit" + text[len(tool):]
	case tool != "" && tool == text && !strings.HasPrefix(tool, "mcp__") && (tool[0] < 'A' || tool[0] > 'Z'):
		return fmt.Sprintf("it names no tool; for a command write Bash(%.200s), and for a file Read(...) or Edit(...)", text)
	}
	return fmt.Sprintf("%.200q is not a tool; the tools are %s, and a declared one is written Tool(NAME)", tool,
		strings.Replace(strings.Join(tools, ", "), declared+", ", "", 1))
}

// language returns the main name of a language of RunCode, or "" for what cannot be one.
func language(name string) string {
	name = strings.ToLower(strings.TrimSpace(name))
	if len(name) > 64 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789+#._-") != "" {
		return ""
	}
	return cmp.Or(linuxLanguage(name), name)
}

// linuxLanguage is language for those that need no interpreter to be registered.
func linuxLanguage(name string) string {
	switch name {
	case "python", "py", "python3":
		return "python"
	case "javascript", "js", "node", "nodejs", "mjs", "cjs":
		return "javascript"
	case "typescript", "ts":
		return "typescript"
	case "bash", "shell":
		return "bash"
	case "sh", "posix":
		return "sh"
	case "go", "golang":
		return "go"
	case "c":
		return "c"
	case "cpp", "c++", "cxx", "cc":
		return "cpp"
	case "rust", "rs":
		return "rust"
	case "ruby", "rb":
		return "ruby"
	case "perl", "pl":
		return "perl"
	}
	return ""
}
