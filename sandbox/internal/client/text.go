package client

import (
	"fmt"
	"strings"
	"sync"
	"unicode"
)

// Head is a writer that keeps the first Max bytes.
type Head struct {
	Max int

	mu   sync.Mutex
	kept []byte
}

func (h *Head) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.kept = append(h.kept, p[:min(len(p), h.Max-len(h.kept))]...)
	return len(p), nil
}

func (h *Head) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return string(h.kept)
}

// Printable makes the guest's words short, and safe to show on a terminal.
func Printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, fmt.Sprintf("%.500s", s))
}
