package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/supervisor/policy/internal/yamldoc"
)

// fileKeyHint guesses what was meant by a key that is not among keys.
func fileKeyHint(wrong, section string, keys []string) string {
	switch {
	case strings.HasPrefix(wrong, "//"):
		return "comments begin with #, not //"
	case strings.ContainsAny(wrong, yamldoc.CurlyQuotes):
		return `it has curly quotes; type straight ones (")`
	case strings.Contains(wrong, "\u00a0"):
		return "it has no-break spaces, as pasted from a web page; type plain ones"
	case strings.Contains(wrong, ":"):
		return "put a space after the colon"
	case strings.Contains(wrong, ")"):
		return "put a value that has a comma in quotes"
	}
	if section == "the policy" {
		switch wrong {
		case "allow", "ask", "deny":
			return fmt.Sprintf(`calls go under "rules:", as in "- %s: Bash(make *)", and hosts under "egress:"`, wrong)
		case "timeout", "memory", "cpus", "pids", "disk", "output":
			return `indent it under "limits:"`
		case "permissions", "sandbox", "filesystem":
			return `"cordon policy import" converts the settings of Claude Code and sandbox-runtime`
		case "network":
			return `did you mean "egress"?`
		}
	}
	if wrong == "value" && slices.Contains(keys, "from_env") {
		return "a policy never holds a secret's value; name its source with from_env or from_file"
	}
	if near := fileNearest(wrong, keys); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "the keys are " + strings.Join(keys, ", ")
}

// fileNearest returns the word that wrong is most likely a slip for, or "".
func fileNearest(wrong string, words []string) string {
	wrong = strings.ToLower(wrong)
	if len(wrong) < 2 || len(wrong) > 40 {
		return ""
	}
	nearest, least := "", 2+min(len(wrong)/4, 1)
	for _, word := range words {
		distance := fileDistance(wrong, strings.ToLower(word))
		if len(wrong) > 2 && (strings.Contains(wrong, word) || strings.Contains(word, wrong)) {
			distance = min(distance, 1)
		}
		if distance < least {
			nearest, least = word, distance
		}
	}
	return nearest
}

// fileDistance is Levenshtein's.
func fileDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
