package watchcmd

import (
	"bufio"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/cordon-run/cordon/cmd/internal/watch"
)

func arm(w *watch.Watch, on bool) {
	switch {
	case w.Arm(on):
		notify("Armed: the watch answers what is handed over.")
	case on:
		notify("A watch with --no-autoreact cannot be armed.")
	default:
		notify("Disarmed: the watch only notifies.")
	}
}

func heedSignals(w *watch.Watch) {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	go func() {
		for sig := range signals {
			arm(w, sig == syscall.SIGUSR2)
		}
	}()
}

// heedTerminal returns when the terminal has gone, or the user has had enough.
func heedTerminal(w *watch.Watch) {
	const help = `Type "off" to disarm the watch, "on" to arm it, or "quit".`
	if !w.NotifyOnly {
		notify(help)
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		switch strings.ToLower(strings.TrimSpace(lines.Text())) {
		case "":
		case "off", "disarm":
			arm(w, false)
		case "on", "arm":
			arm(w, true)
		case "q", "quit":
			return
		default:
			notify(help)
		}
	}
}
