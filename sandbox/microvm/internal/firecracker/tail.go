package firecracker

import (
	"strings"
	"sync"
)

// maxQuote bounds what an error repeats of the monitor's words.
const maxQuote = 600

// A tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p[max(0, len(p)-maxQuote):]...)
	t.text = t.text[max(0, len(t.text)-maxQuote):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(string(t.text))
}

func clip(words string) string {
	if len(words) > maxQuote {
		return words[:maxQuote] + "…"
	}
	return words
}
