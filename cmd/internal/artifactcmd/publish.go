package artifactcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/connect"
	"github.com/cordon-run/cordon/cmd/internal/discuss"
	"github.com/cordon-run/cordon/cmd/internal/display"
	"github.com/cordon-run/cordon/supervisor/published"
)

func publishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "publish FILE", Short: "Publish a file for people to comment on, and print its id", Args: connect.Takes(1, 1),
		Long: "Publish a file for people to comment on, and print its id. - is standard input.\n\n" + connect.Where,
		Example: `  id=$(cordon artifact publish page.html)
  cordon artifact publish page.html --to "$id" --note "A larger heading"`,
	}
	var d published.Draft
	f := cmd.Flags()
	to := f.String("to", "", "publish it as a further version of the artifact `ID`")
	f.IntVar(&d.Base, "base", 0, "with --to, refuse unless `VERSION` is still the newest")
	f.StringVar(&d.Note, "note", "", "say what has changed, in `TEXT`")
	f.StringVar(&d.Name, "name", "", "give a new artifact this `NAME` (default the file's)")
	f.BoolVar(&d.ReadOnly, "read-only", false, "let no agent publish a version of a new artifact")
	asJSON := jsonFlag(cmd)
	cmd.RunE = connect.Run(func(ctx context.Context, link *connect.Link, args []string) (err error) {
		if d.Content, err = readFile(args[0], published.MaxContent); err != nil {
			return err
		}
		id := ""
		switch {
		case f.Changed("to"):
			id, err = furtherVersion(ctx, link, *to, &d)
		case args[0] == "-" && d.Name == "":
			err = errors.New("what comes from standard input needs --name, whose ending tells its type")
		default:
			d.Name = cmp.Or(d.Name, filepath.Base(args[0]))
		}
		if err = cmp.Or(err, discuss.CheckSize(int64(len(d.Content)))); err != nil {
			return err
		}
		a, err := publish(ctx, link, id, d)
		if err != nil {
			return err
		} else if *asJSON {
			return display.JSON(a)
		}
		if address, ok := link.PublishedURL(a.ID); ok && display.AtTerminal() {
			cli.Say("Version %d is at %s", a.Newest.Number, address)
		}
		_, err = fmt.Println(display.Line(a.ID))
		return err
	})
	return cmd
}

// readFile stops one byte past most.
func readFile(name string, most int64) (_ []byte, err error) {
	f := os.Stdin
	if name != "-" {
		if f, err = os.Open(name); err != nil {
			return nil, err
		}
		defer f.Close()
	}
	return io.ReadAll(io.LimitReader(f, most+1))
}

// furtherVersion makes the newest the base, unless one is given.
func furtherVersion(ctx context.Context, link *connect.Link, ref string, d *published.Draft) (string, error) {
	id, err := link.PublishedID(ref)
	if err != nil {
		return "", err
	}
	a, err := link.Published(ctx, id)
	d.Base = cmp.Or(d.Base, a.Newest.Number)
	return id, err
}

func publish(ctx context.Context, link *connect.Link, id string, d published.Draft) (published.Artifact, error) {
	if !isAgent(ctx, link) {
		return link.Publish(ctx, id, d)
	}
	done, err := byTool(ctx, link, toolInput{Action: "publish", ID: id, Path: "published", Name: d.Name, Note: d.Note, Base: d.Base, ReadOnly: d.ReadOnly}, d.Content)
	return *cmp.Or(done.Artifact, new(published.Artifact)), err
}
