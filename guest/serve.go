package guest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fileserver"
	"github.com/cordon-run/cordon/guest/wire"
)

// serveFiles is wire.ServeArg.
func serveFiles(args []string) error {
	signal.Ignore(unix.SIGXFSZ) // The machine gets EFBIG.
	config := fileserver.Config{
		Root: wire.MachineFiles, Lifetimes: map[string]time.Duration{}, GuestID: wire.MachineUser,
		Wrote: func() { _, _ = os.Stdout.WriteString(".") }, // Without the host, this process ends too.
	}
	for _, arg := range args {
		if arg == wire.SameIDsArg {
			config.GuestID = fileserver.SameIDs
			continue
		}
		name, text, _ := strings.Cut(arg, "=")
		lifetime, err := time.ParseDuration(text)
		if err != nil {
			return fmt.Errorf("%q is not NAME=DURATION", arg)
		}
		config.Lifetimes[name] = lifetime
	}
	// A machine that is killed may be half way through a request.
	if err := fileserver.Serve(0, config); !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return nil
}
