package servecmd

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/pflag"
)

// LogFlags say how a process that serves logs.
type LogFlags struct{ format, level string }

// Add adds them.
func (l *LogFlags) Add(f *pflag.FlagSet) {
	f.StringVar(&l.format, "log-format", "text", "log to standard error as `FORMAT`: text or json")
	f.StringVar(&l.level, "log-level", "info", "log from `LEVEL` up: debug, info, warn or error")
}

// Logger checks them.
func (l *LogFlags) Logger() (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(l.level)) != nil {
		return nil, fmt.Errorf("--log-level %q: choose debug, info, warn or error", l.level)
	}
	switch options := (&slog.HandlerOptions{Level: level}); l.format {
	case "text":
		return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, options)), nil
	}
	return nil, fmt.Errorf("--log-format %q: choose text or json", l.format)
}
