package microvm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/microvm/internal/vmm"
	"github.com/cordon-run/cordon/vfs"
)

// machineFolders are the folders in Spec.Dir that monitors work in.
const machineFolders = "vm-*"

// lastGasp is how long a monitor gets to end by itself, after its streams have.
const lastGasp = time.Second

var errFlood = fmt.Errorf("the guest printed more than %d MiB on its console", consoleLimit/mib)

// A machine is a running monitor, with its folder and console.
type machine struct {
	vmm.Machine
	name    string
	dir     string
	console *console
}

// startMachine gives the config a folder below parent, and a console.
func (m *monitor) startMachine(ctx context.Context, parent string, config vmm.Config) (_ *machine, err error) {
	started := &machine{name: m.Name, console: newConsole()}
	if started.dir, err = os.MkdirTemp(parent, machineFolders); err != nil {
		return nil, err
	}
	config.Dir, config.Console = started.dir, started.console
	if started.Machine, err = m.Start(ctx, config); err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w%s", m.Name, err, started.console.lastWords()), vfs.RemoveAll(started.dir))
	}
	return started, nil
}

func (m *machine) close() error { return errors.Join(m.Close(), vfs.RemoveAll(m.dir)) }

// awaitBoot returns when the guest says that it is ready.
func (m *machine) awaitBoot(ctx context.Context, kernel string, patience time.Duration) error {
	var err error
	select {
	case <-m.console.ready:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-m.console.flooded:
		err = errFlood
	case <-m.Ended():
		err = m.obituary()
	case <-time.After(patience):
		err = fmt.Errorf("the guest was not ready after %v%s", patience, m.console.lastWords())
	}
	return fmt.Errorf("boot %s: %w", kernel, err)
}

// explain returns why the machine ended, if that is what lies behind err.
func (m *machine) explain(err error) error {
	select {
	case <-m.Ended():
		return m.obituary()
	case <-time.After(lastGasp):
	}
	if verdict := m.console.verdict(); verdict != "" {
		return errors.New(verdict)
	}
	return err
}

// obituary says why a monitor ended that was not told to.
func (m *machine) obituary() error {
	status, verdict := m.Status(), m.console.verdict()
	switch {
	case verdict != "":
		return errors.New(verdict)
	case status > 128 && unix.SignalName(syscall.Signal(status-128)) != "":
		return fmt.Errorf("the VMM, %s, was ended by %s%s", m.name, unix.SignalName(syscall.Signal(status-128)), m.console.lastWords())
	}
	return fmt.Errorf("the VMM, %s, ended with status %d%s", m.name, status, m.console.lastWords())
}
