package policycmd

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cordon-run/cordon/cmd/internal/display"
	"github.com/cordon-run/cordon/supervisor/policy"
)

const maxSettingsSize = 1 << 20

func (c commands) importSettings() *cobra.Command {
	var merge, force bool
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Convert the settings of Claude Code or sandbox-runtime",
		Long: `Convert Claude Code's settings.json, or sandbox-runtime's settings, and print the
policy. What has no equivalent is listed on standard error, and in its comments.

With --merge or --policy, add the rules and hosts to a policy instead. That keeps
its default and mode, and is refused if a restriction would be lost.`,
		Example: `  cordon policy import .claude/settings.json > policy.yaml
  cordon policy import --merge ~/.srt-settings.json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one file of settings, such as .claude/settings.json")
			}
			return nil
		},
	}
	file := fileFlag(cmd, "merge into")
	cmd.Flags().BoolVar(&merge, "merge", false, "merge into your own policy, or the one named by --policy")
	cmd.Flags().BoolVar(&force, "force", false, "merge even though a restriction is lost")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		converted, err := readSettings(args[0])
		if err != nil {
			return err
		}
		converted.printDifferences(cmd.ErrOrStderr(), "")
		if !merge && *file == "" {
			return converted.print(cmd.OutOrStdout(), args[0])
		}
		if len(converted.lost) > 0 && !force {
			return fmt.Errorf("nothing was merged, since %s would be lost; see above, then add --force", display.Count(len(converted.lost), "restriction"))
		}
		rev, err := policy.EditFile(file.String(), converted.addTo)
		if err != nil {
			return err
		}
		if p := rev.Policy; p.Default != converted.standing {
			printLine(cmd.ErrOrStderr(), "The policy keeps its default, %s, where the settings amount to %s.", p.Default, converted.standing)
		}
		if converted.plan && rev.Policy.Mode != policy.Plan {
			printLine(cmd.ErrOrStderr(), `The settings are in plan mode, and the policy is not; add "mode: plan" for the same.`)
		}
		if rev.Changed {
			printLine(cmd.OutOrStdout(), "Merged %s into %s.", args[0], rev.Policy.File)
		} else {
			printLine(cmd.OutOrStdout(), "%s already has all of %s.", rev.Policy.File, args[0])
		}
		return c.report(rev, "import "+args[0])
	}
	return cmd
}

func readSettings(name string) (*conversion, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("read the settings: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxSettingsSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the settings: %w", err)
	}
	if len(data) > maxSettingsSize {
		return nil, fmt.Errorf("%s is over 1 MiB; check that it is the right file", name)
	}
	var settings map[string]any
	err = json.Unmarshal(data, &settings)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := data[:max(syntax.Offset-1, 0)]
		line, column := bytes.Count(before, []byte("\n"))+1, len(before)-bytes.LastIndexByte(before, '\n')
		return nil, fmt.Errorf("%s:%d:%d: this is not valid JSON (%w); look for a comment, or a comma too many or too few", name, line, column, err)
	} else if err != nil {
		return nil, fmt.Errorf(`%s must hold one JSON object, such as {"permissions": {...}}`, name)
	}
	home, _ := os.UserHomeDir()
	dir, _ := filepath.Abs(filepath.Dir(name))
	converted, err := convert(settings, dir == filepath.Join(home, ".claude"))
	if err != nil {
		return nil, fmt.Errorf("%s cannot be imported: %w", name, err)
	}
	return converted, nil
}

func (c *conversion) addTo(e *policy.Editor) error {
	err := e.AddRules(c.rules...)
	for _, action := range []policy.Action{policy.Allow, policy.Ask, policy.Deny} {
		if err == nil {
			err = e.AddHosts(action, c.hosts[action]...)
		}
	}
	return err
}

// print writes a whole policy.
func (c *conversion) print(w io.Writer, source string) error {
	var head bytes.Buffer
	printLine(&head, "# Imported from %s.", source)
	c.printDifferences(&head, "# ")
	printLine(&head, "version: 1")
	printLine(&head, "default: %s", c.standing)
	if c.plan {
		printLine(&head, "mode: plan")
	}
	const name = "the imported policy"
	e, err := policy.NewEditor(name, head.Bytes())
	if err != nil {
		return err
	}
	if err := c.addTo(e); err != nil {
		return err
	}
	if err := e.AddRules(c.implied...); err != nil {
		return err
	}
	if _, err := policy.Parse(name, e.Bytes()); err != nil {
		return err
	}
	_, err = w.Write(e.Bytes())
	return err
}

func (c *conversion) printDifferences(w io.Writer, prefix string) {
	list := func(heading string, lines []string) {
		if len(lines) > 0 {
			printLine(w, "%s%s", prefix, heading)
		}
		for _, line := range lines {
			printLine(w, "%s  %s", prefix, line)
		}
	}
	list("Restrictions that were NOT carried over:", c.lost)
	list("Other differences:", c.notes)
}
