package supervisor

import (
	"cmp"
	"fmt"
	"syscall"
)

const (
	// maxVariable is the most with which Linux starts a program.
	maxVariable = 128<<10 - 1
	// maxArgs keeps a command within the guest protocol, whose breach would end the sandbox.
	maxArgs = 250_000
)

func (c Command) check() error {
	if n := len(c.Args) + len(c.Env); n > maxArgs {
		return fmt.Errorf("the command has %d arguments and variables, and may have %d", n, maxArgs)
	}
	return cmp.Or(checkLength(c.Dir), validateEnv(c.Env))
}

func checkLength(path string) error {
	if len(path) > syscall.PathMax {
		return fmt.Errorf("the path has %d bytes, and may have %d", len(path), syscall.PathMax)
	}
	return nil
}
