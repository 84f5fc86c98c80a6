package pull

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
	"unicode"
)

// progressEvery is how often a download reports.
const progressEvery = 2 * time.Second

type progress struct {
	mu          sync.Mutex
	w           io.Writer
	done, total int64
	reported    time.Time
}

func (p *progress) say(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprintln(p.w, plain(fmt.Sprintf(format, args...)))
}

func (p *progress) expect(total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done, p.total, p.reported = 0, total, time.Now()
}

// Write counts downloaded bytes.
func (p *progress) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done += int64(len(data))
	if time.Since(p.reported) >= progressEvery || p.done == p.total {
		p.reported = time.Now()
		fmt.Fprintf(p.w, "Downloaded %s of %s\n", Size(p.done), Size(p.total))
	}
	return len(data), nil
}

// Size spells a number of bytes for people.
func Size(bytes int64) string {
	switch {
	case bytes < 1<<10:
		return fmt.Sprintf("%d B", bytes)
	case bytes < 1<<20:
		return fmt.Sprintf("%.0f KiB", float64(bytes)/(1<<10))
	case bytes < 1<<30:
		return fmt.Sprintf("%.0f MiB", float64(bytes)/(1<<20))
	}
	return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
}

type printable struct{ error }

func (p printable) Error() string { return plain(p.error.Error()) }
func (p printable) Unwrap() error { return p.error }

// plain makes one line of bounded length, with no control characters.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, fmt.Sprintf("%.2000s", text))
}
