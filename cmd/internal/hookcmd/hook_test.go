package hookcmd

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"
)

// The rest of the hook is tested through the command, in cmd/cordon.
func TestSlownessSignalsAndPanicsAreErrors(t *testing.T) {
	input, writer := io.Pipe()
	t.Cleanup(func() { _ = writer.Close() })
	read := func() (event, error) { return readEvent(input) }
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, slow := within(t.Context(), time.Millisecond, "the input did not end", read)
	_, interrupted := within(ended, time.Hour, "", read)
	_, panicked := within(t.Context(), time.Hour, "", func() (event, error) { panic("a bug") })
	for says, err := range map[string]error{"did not end within 1ms": slow, "interrupted": interrupted, "a bug": panicked} {
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestSettingsAndPathsAreBounded(t *testing.T) {
	if _, err := bashRules("/dev/zero"); err == nil || !strings.Contains(err.Error(), "over 4 MiB") {
		t.Errorf("endless settings gave %v", err)
	}
	p := new(project)
	p.Tool, p.Input = "Read", map[string]json.RawMessage{"file_path": []byte(`"` + strings.Repeat("a", 4097) + `"`)}
	if _, err := p.names(); err == nil || !strings.Contains(err.Error(), "may have 4096") {
		t.Errorf("a long path gave %v", err)
	}
}
