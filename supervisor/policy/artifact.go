package policy

import (
	"slices"
	"strings"
)

// artifactTool's calls have an action, an artifact and a thread as their Args, as far as they name them.
const artifactTool = "Artifact"

// ArtifactActions lists what the Artifact tool can do.
func ArtifactActions() []string {
	return []string{"list", "read", "save", "diff", "comments", "publish", "reply", "resolve"}
}

// artifactWords reads "ACTION ID THREAD", of which each may be * and the last ones left out.
func artifactWords(text string) ([]string, *RuleError) {
	words := strings.Fields(text)
	if len(words) > 3 || words[0] != "*" && !slices.Contains(ArtifactActions(), words[0]) {
		return nil, faultAt(0, "write an action, and then perhaps an artifact's id and a thread's, as in Artifact(publish) or Artifact(* ID); the actions are %s",
			strings.Join(ArtifactActions(), ", "))
	}
	for _, word := range words[1:] {
		if word != "*" && strings.Trim(word, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
			return nil, faultAt(strings.LastIndex(text, word), "%.80q is no id; write the one that cordon artifact ls shows, or *", word)
		}
	}
	return words, nil
}

// coversArtifact matches word by word. To read all of an artifact's comments is to read those that a rule keeps back.
func (r *rule) coversArtifact(args []string) bool {
	for i, word := range strings.Fields(r.name) {
		readsAll := i == 2 && len(args) == 2 && args[0] == "comments" && r.Action != Allow
		if word != "*" && !readsAll && (i >= len(args) || args[i] != word) {
			return false
		}
	}
	return true
}

// changesThings reports what plan mode denies.
func (c Call) changesThings() bool {
	if c.Tool == artifactTool && len(c.Args) > 0 {
		return slices.Contains([]string{"save", "publish", "reply", "resolve"}, c.Args[0])
	}
	return c.Tool == "Write" || c.Tool == "Edit"
}

// fileCalls are the uses of files that go with a call, and must be allowed too.
func (c Call) fileCalls() (calls []Call) {
	add := func(tool, path string) {
		file := c
		file.Tool, file.Path, file.Args = tool, path, nil
		calls = append(calls, file)
	}
	switch {
	case c.Tool == messageTool:
		for _, path := range c.Args {
			add("Read", path)
		}
	case c.Tool == "Write" && len(c.Args) > 0:
		add("Write", c.Args[0])
	case c.Tool != artifactTool || c.Path == "":
	case slices.Index(c.Args, "save") == 0:
		add("Write", c.Path)
	default:
		add("Read", c.Path)
	}
	return calls
}
