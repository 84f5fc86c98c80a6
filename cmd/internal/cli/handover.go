package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/images"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// A program lies beside cordon. Linking what the later ones have would slow every "cordon run".
type program int

// Each can do all that those before it can.
const (
	lightProgram program = iota
	containerProgram
	fullProgram
)

var programNames = [...]string{"cordon", "cordon-container", "cordon-full"}

// handOver becomes the first program that is installed and will do, and is for
// cordon itself to call. It returns an error if it cannot.
func handOver(least program) error {
	if least == lightProgram {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for _, name := range programNames[least:] {
		err = syscall.Exec(filepath.Join(filepath.Dir(self), name), os.Args, os.Environ())
	}
	return fmt.Errorf("%s must be installed beside %s: %w", programNames[fullProgram], self, err)
}

// ToFleetProgram becomes the program that has NATS. It returns an error if it cannot.
func ToFleetProgram() error {
	self, err := os.Executable()
	if err == nil {
		err = syscall.Exec(filepath.Join(filepath.Dir(self), "cordon-fleet"), os.Args, os.Environ())
	}
	return fmt.Errorf("cordon-fleet must be installed beside %s: %w", self, err)
}

// InFleetProgram stands for a command that only that program has.
func InFleetProgram(name, summary string) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: summary, DisableFlagParsing: true, RunE: func(*cobra.Command, []string) error { return ToFleetProgram() }}
	cmd.SetHelpFunc(func(*cobra.Command, []string) { Say("%v", ToFleetProgram()) })
	cmd.ValidArgsFunction = func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		_ = ToFleetProgram() // There is then nothing to offer.
		return nil, cobra.ShellCompDirectiveError
	}
	return cmd
}

// missingCommands stand for the Extras' where fullProgram is missing.
func missingCommands(why error) (commands []*cobra.Command) {
	for _, name := range []string{"approval", "audit", "bench", "console", "hook", "image", "mcp", "policy", "serve", "session", "setup", "token", "watch", "worker"} {
		commands = append(commands, &cobra.Command{Use: name, Hidden: true, DisableFlagParsing: true, RunE: func(*cobra.Command, []string) error { return why }})
	}
	return commands
}

// program returns the least that has all that a session could need.
func (s *SessionFlags) program() program {
	if !slices.Contains(tiers, s.tier) {
		return fullProgram // Its error names every tier.
	}
	least := programFor(sandbox.Tier(s.tier), s.image)
	for _, file := range append([]string{cmp.Or(s.policyFile, policy.UserFile()), policy.CeilingFile}, s.scopeFiles...) {
		info, err := os.Stat(file)
		if err != nil {
			continue
		}
		if !info.Mode().IsRegular() {
			return fullProgram // A pipe can be read only once.
		}
		p, _ := policy.LoadCeiling(file) // The session says what is wrong with it.
		if len(p.Images) > 0 {
			return fullProgram
		}
		least = max(least, programFor(p.Tier, p.Image))
		for _, r := range p.Rules {
			least = max(least, programFor(r.Tier, r.Image))
		}
	}
	return least
}

func programFor(tier sandbox.Tier, image string) program {
	switch {
	case tier == sandbox.MicroVM, image != "" && image != images.HostName:
		return fullProgram
	case tier == sandbox.Container:
		return containerProgram
	}
	return lightProgram
}
