package policycmd

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/supervisor/policy"
)

//go:embed presets
var presets embed.FS

func (c commands) initialize() *cobra.Command {
	var force, show bool
	cmd := &cobra.Command{
		Use:   "init [PRESET]",
		Short: "Write a commented policy to start from",
		Long: `Write a commented policy, with tests, to start from. The presets are:

  open         everything runs, but for publishing and reading credentials (the default)
  careful      looking, editing, building and testing run; all else asks
  locked-down  the workspace can be read; all else is denied`,
		Example: `  cordon policy init careful
  cordon policy init locked-down --policy review.yaml`,
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: []string{"open", "careful", "locked-down"},
	}
	file := fileFlag(cmd, "write")
	cmd.Flags().BoolVar(&force, "force", false, "replace a file that exists")
	cmd.Flags().BoolVar(&show, "print", false, "print the preset, and write no file")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := append(args, "open")[0]
		data, err := presets.ReadFile("presets/" + name + ".yaml")
		if err != nil {
			return fmt.Errorf("%q is not a preset; choose open, careful or locked-down, and name a file with --policy", name)
		}
		if show {
			_, err := cmd.OutOrStdout().Write(data)
			return err
		}
		rev, err := policy.SaveFile(file.String(), data, force)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s exists; replace it with --force, or see the preset with --print", cmp.Or(file.String(), policy.UserFile()))
		} else if err != nil {
			return err
		}
		printLine(cmd.OutOrStdout(), "Wrote the %s preset to %s.", name, rev.Policy.File)
		if rev.Policy.File != policy.UserFile() && rev.Policy.File != policy.CeilingFile {
			printLine(cmd.OutOrStdout(), "It applies only where it is named with --policy.")
		}
		return c.report(rev, "init "+name)
	}
	return cmd
}

func (c commands) report(rev policy.Revision, summary string) error {
	if !rev.Changed {
		return nil
	}
	if err := c.record(Change{rev.Policy.File, summary, rev.OldHash, rev.NewHash}); err != nil {
		return fmt.Errorf("the policy was changed, but the audit log has no record of it: %w", err)
	}
	return nil
}
