package firecracker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/microvm/internal/vmm"
)

var accepted = regexp.MustCompile(`^OK \d+\n$`)

// Connect needs no pause after a restore. The guest then resets its vsock
// connections, but Firecracker holds new ones back until it has done so.
func (m *machine) Connect(ctx context.Context, port vmm.Port) (*os.File, error) {
	socket, err := m.converse(ctx, vsockSocket, func(socket *os.File) error { return handshake(socket, port) })
	return socket, m.explain(ctx, fmt.Sprintf("connect to the guest's port %d", port), err)
}

func handshake(socket *os.File, port vmm.Port) error {
	if _, err := fmt.Fprintf(socket, "CONNECT %d\n", port); err != nil {
		return err
	}
	// Byte by byte, since the guest's own follow at once.
	var line []byte
	for b := []byte{0}; b[0] != '\n' && len(line) < len("OK 4294967295\n"); line = append(line, b[0]) {
		if _, err := socket.Read(b); errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) {
			return vmm.ErrNotYet
		} else if err != nil {
			return err
		}
	}
	if !accepted.Match(line) {
		return fmt.Errorf("%s in place of OK", line)
	}
	return nil
}

func (m *machine) converse(ctx context.Context, name string, talk func(*os.File) error) (*os.File, error) {
	m.folder.RLock()
	defer m.folder.RUnlock()
	return vmm.Converse(ctx, m.Process, name, talk)
}
