package microvm

import (
	"context"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/client"
	"github.com/cordon-run/cordon/vfs"
)

// OpenMount opens a folder that the file server has mounted, for the wasm tier.
func (s *box) OpenMount(layer int, m vfs.Mount) (int, error) {
	m.At = path.Join(wire.MachineFiles, strconv.Itoa(layer), m.Sub)
	return s.files.OpenMount(layer, m)
}

// Refresh has the machine look again at paths that a module has changed.
func (s *box) Refresh(ctx context.Context, paths []string) error {
	words := &client.Head{Max: 300}
	exit, err := s.Exec(ctx, sandbox.Command{
		Place: sandbox.Place{Dir: "/"}, Args: []string{wire.AgentPath, wire.RefreshArg},
		Stdin: strings.NewReader(strings.Join(paths, "\x00")), Stdout: words,
	})
	if err == nil && (exit.Status != 0 || exit.Stopped) {
		err = fmt.Errorf("its helper ended with status %d: %q", exit.Status, words)
	}
	return err
}
