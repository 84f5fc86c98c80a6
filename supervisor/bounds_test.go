package supervisor

import (
	"strings"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
)

func TestCommandsAndPathsAreBounded(t *testing.T) {
	long := strings.Repeat("a", 4097)
	for says, err := range map[string]error{
		"may have 250000": commandTask(Command{Args: make([]string, maxArgs+1)}).invalid,
		"may have 131071": commandTask(Command{Script: ":", Env: []string{"A=" + strings.Repeat("a", maxVariable-1)}}).invalid,
		"may have 4096":   commandTask(Command{Script: ":", Dir: long}).invalid,
		"has 4097 bytes":  manageTask(FileCall{FileManage: sandbox.FileManage{Path: long}}).invalid,
	} {
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}
