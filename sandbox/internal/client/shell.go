package client

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox"
)

// maxArgument is the kernel's limit on one argument, its final zero included.
const maxArgument = 128 << 10

// stay is a trap that does nothing.
const stay = "trap '#' EXIT"

// ShellFile must be in every sandbox. Bash reads it before a script. Given any
// trap, bash stays on for the last command, and does not become it; otherwise
// "git -C sub log" would seem to have changed the shell's folder.
var ShellFile = wire.File{Path: wire.OwnDir + "/bashrc", Data: "unset BASH_ENV; " + stay + "\n"}

// withArgs turns a command's Script, if it has no Args, into some.
func (c *Client) withArgs(cmd sandbox.Command) (sandbox.Command, error) {
	if len(cmd.Args) > 0 {
		return cmd, nil
	}
	shell, flags := cmp.Or(c.shell, "bash"), "-c"
	switch {
	case shell == wire.NoShell:
		return cmd, errors.New("the image has neither bash nor sh to run a script with: " +
			"run a program directly, as in \"cordon run -- PROGRAM\", or choose an image that has a shell")
	case cmd.Login && cmd.Script == "":
		cmd.Args = []string{shell, "-i", "-l"}
		return cmd, nil
	case cmd.Login:
		flags = "-lc"
	case path.Base(shell) != "bash":
		// No file is read first. On the same line, it leaves the script's line numbers alone.
		cmd.Script = stay + "; " + cmd.Script
	case !slices.ContainsFunc(slices.Concat(c.env, cmd.Env), func(pair string) bool { return strings.HasPrefix(pair, "BASH_ENV=") }):
		cmd.Env = append(slices.Clip(cmd.Env), "BASH_ENV="+ShellFile.Path)
	}
	cmd.Args = []string{shell, flags, "--", cmd.Script}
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
