package client

import (
	"errors"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox"
)

// maxArgument is the kernel's limit on one argument, its final zero included.
const maxArgument = 128 << 10

// ShellFile must be in every sandbox. Bash reads it before a script. Given any
// trap, bash stays on for the last command, and does not become it; otherwise
// "git -C sub log" would seem to have changed the shell's folder.
var ShellFile = wire.File{Path: "/.cordon/bashrc", Data: "unset BASH_ENV; trap '#' EXIT\n"}

// withArgs turns a command's Script, if it has no Args, into some.
func (c *Client) withArgs(cmd sandbox.Command) (sandbox.Command, error) {
	if len(cmd.Args) > 0 {
		return cmd, nil
	}
	cmd.Args = []string{"bash", "-c", "--", cmd.Script}
	if !slices.ContainsFunc(slices.Concat(c.env, cmd.Env), func(pair string) bool { return strings.HasPrefix(pair, "BASH_ENV=") }) {
		cmd.Env = append(slices.Clip(cmd.Env), "BASH_ENV="+ShellFile.Path)
	}
	if len(cmd.Script) < maxArgument {
		return cmd, nil
	}
	if cmd.Stdin != nil || cmd.Terminal != nil {
		return cmd, errors.New("a script of 128 KiB or more cannot also have input")
	}
	// The full stop keeps the substitution from dropping final newlines.
	cmd.Args[3] = `set -- "$(cat; echo .)"; eval "set --; ${1%.}" </dev/null`
	cmd.Stdin = strings.NewReader(cmd.Script)
	return cmd, nil
}
