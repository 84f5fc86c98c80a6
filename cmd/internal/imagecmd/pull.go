package imagecmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/cordon-run/cordon/images/oci"
	"github.com/cordon-run/cordon/images/pull"
	"github.com/cordon-run/cordon/images/vm"
	"github.com/cordon-run/cordon/supervisor/policy"
)

func (c commands) pull() *cobra.Command {
	var flags pullFlags
	cmd := &cobra.Command{
		Use:   "pull NAME...",
		Short: "Get OCI images from their registries",
		Long: `Get OCI images from their registries, with the credentials of "docker login".
An image that the store already has is not downloaded again. Sessions use what
the store has, so this is also how a tag is brought up to date.`,
		Example: `  cordon image pull python:3.13
  cordon image pull registry.example/team/app:1.4 --max-size 64GiB`,
		Args: func(_ *cobra.Command, names []string) error {
			if len(names) == 0 {
				return errors.New("name the images to pull, such as python:3.13")
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: c.withStore(func(cmd *cobra.Command, store *vm.Store, names []string) error {
			options, err := flags.options(cmd)
			if err != nil {
				return err
			}
			ctx := c.ctx()
			var errs []error
			for _, name := range names {
				result, err := pull.Pull(ctx, oci.Open(store.Dir()), name, options)
				if errs = append(errs, err); err == nil {
					printResult(cmd.OutOrStdout(), result)
				} else if ctx.Err() != nil {
					return context.Cause(ctx) // Unwrapped, it is the signal's exit status.
				}
			}
			return errors.Join(errs...)
		}),
	}
	flags.add(cmd)
	return cmd
}

func (c commands) importFiles() *cobra.Command {
	var (
		flags pullFlags
		name  string
	)
	cmd := &cobra.Command{
		Use:     "import FILE | DIR | -",
		Aliases: []string{"load"},
		Short:   `Add OCI images from an OCI layout or from "docker save"`,
		Long: `Add the images in an OCI layout or in an archive from "docker save". That is a
folder, or a tar file, which may be compressed; "-" is standard input. The images
get the names that the archive has for them.`,
		Example: `  docker save app:dev | cordon image import -
  cordon image import images.tar.zst
  cordon image import ./layout --name app:dev`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New(`name one file or folder to import, or "-" for standard input`)
			}
			return nil
		},
		RunE: c.withStore(func(cmd *cobra.Command, store *vm.Store, args []string) error {
			options, err := flags.options(cmd)
			if err != nil {
				return err
			}
			if f, ok := options.Stdin.(*os.File); ok && args[0] == "-" && term.IsTerminal(int(f.Fd())) {
				return errors.New(`standard input is a terminal; pipe an archive in, as in "docker save NAME | cordon image import -"`)
			}
			ctx := c.ctx()
			results, err := pull.Import(ctx, oci.Open(store.Dir()), args[0], name, options)
			for _, result := range results {
				printResult(cmd.OutOrStdout(), result)
			}
			if err != nil && ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return err
		}),
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&name, "name", "", "call the image `NAME`; of several, import only the one with this name or tag")
	_ = cmd.RegisterFlagCompletionFunc("name", cobra.NoFileCompletions) // It fails only for a flag that is not there.
	return cmd
}

type pullFlags struct {
	platform, maxSize string
	maxEntries        int64
	quiet             bool
}

func (f *pullFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.platform, "platform", "", "take the image for `OS/ARCH[/VARIANT]` (default: this host's)")
	flags.StringVar(&f.maxSize, "max-size", fmt.Sprintf("%dGiB", pull.DefaultMaxSize>>30), "refuse an image whose layers unpack to more than `SIZE`")
	flags.Int64Var(&f.maxEntries, "max-entries", pull.DefaultMaxEntries, "refuse an image whose layers have more than `N` files, folders and links")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "show no progress")
	for _, flag := range []string{"platform", "max-size", "max-entries"} {
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.NoFileCompletions) // It fails only for a flag that is not there.
	}
}

func (f *pullFlags) options(cmd *cobra.Command) (pull.Options, error) {
	o := pull.Options{Platform: f.platform, MaxEntries: f.maxEntries, Stdin: cmd.InOrStdin()}
	if !f.quiet {
		o.Progress = cmd.ErrOrStderr()
	}
	var err error
	if o.MaxSize, err = policy.ParseSize(f.maxSize); err != nil {
		return o, fmt.Errorf("--max-size: %w", err)
	}
	if o.MaxSize <= 0 || o.MaxEntries <= 0 {
		return o, errors.New("--max-size and --max-entries must be more than 0")
	}
	return o, nil
}

func printResult(w io.Writer, r pull.Result) {
	state := "is ready"
	if !r.Fresh {
		state = "is up to date"
	}
	fmt.Fprintf(w, "Image %s %s: %s, %s, digest %s\n", oci.Familiar(r.Name), state, r.Platform, pull.Size(r.Size), r.Digest)
}
