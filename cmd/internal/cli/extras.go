package cli

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/namespace"
	"github.com/cordon-run/cordon/sandbox/wasm"
	"github.com/cordon-run/cordon/supervisor/api/spec"
	"github.com/cordon-run/cordon/supervisor/published"
)

// Extras are what a program adds to cordon.
type Extras struct {
	Backends func(TierOptions) []sandbox.Backend
	Commands []*cobra.Command
	// ArtifactCommands go below "cordon artifact", and Shelf is for the Artifact tool of "cordon call".
	ArtifactCommands []*cobra.Command
	Shelf            func() (open func() (published.Shelf, error), release func() error)
	// Pull is for supervisor.Config.
	Pull func(ctx context.Context, images, image string) error
	// PrintArtifact is tried for one that this machine's store lacks, and told why.
	PrintArtifact func(id string, missing error) error
}

// extras is nil in cordon itself.
var extras *Extras

var tiers = []string{string(sandbox.Namespace), string(sandbox.Container), string(sandbox.MicroVM), string(sandbox.Wasm)}

// TierOptions are the flags that configure back ends.
type TierOptions = spec.Machine

type tierFlags TierOptions

// AddTierFlags adds those that configure back ends, to a command that has a flag "tier".
func AddTierFlags(cmd *cobra.Command, o *TierOptions) { (*tierFlags)(o).addFlags(cmd) }

func (o *tierFlags) addFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&o.Runtime, "runtime", "", "run containers with `RUNTIME`: runc or runsc (default runc)")
	f.StringVar(&o.VMM, "vmm", "", "run microVMs with `VMM`: firecracker or qemu (default the first that is installed)")
	f.BoolVar(&o.Emulate, "emulate", false, "emulate microVMs with QEMU, without KVM: slow, and no security boundary by itself")
	f.BoolVar(&o.ColdBoot, "cold-boot", false, "boot each microVM, and use no snapshot")
	complete(cmd, "vmm", "firecracker", "qemu")
	complete(cmd, "runtime", "runc", "runsc")
	complete(cmd, "tier", tiers...)
}

// warnIfIdle tells whoever set up a tier that a call ran in another.
func (o tierFlags) warnIfIdle(ran sandbox.Tier) {
	if ran != "" && ran != sandbox.MicroVM && o != (tierFlags{Runtime: o.Runtime}) {
		Say("This ran on the host's kernel: --emulate, --vmm and --cold-boot count only with --tier microvm, or a rule that names it.")
	}
	if ran != "" && ran != sandbox.Container && o.Runtime != "" {
		Say("This ran in the %s tier: --runtime counts only with --tier container, or a rule that names it.", ran)
	}
}

func complete(cmd *cobra.Command, flag string, values ...string) {
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// Backends returns all of this program's.
func Backends(o TierOptions) []sandbox.Backend {
	all := []sandbox.Backend{namespace.New(namespace.Options{})}
	if extras != nil {
		all = append(all, extras.Backends(o)...)
	}
	return append(all, wasm.New(wasm.Options{}))
}

// Progress shows each line written to it as Cordon's own words.
var Progress io.Writer = progress{}

type progress struct{}

func (progress) Write(p []byte) (int, error) {
	for line := range strings.Lines(string(p)) {
		Say("%s", line)
	}
	return len(p), nil
}
