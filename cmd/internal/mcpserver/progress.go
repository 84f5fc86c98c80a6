package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// progressInterval is the least time between two notifications, and progressBytes the most output in one.
	progressInterval = 100 * time.Millisecond
	progressBytes    = 4 << 10
	// progressLead keeps a result apart from the last notification. The TypeScript
	// client, if it reads both at once, takes the result first and reports an error.
	progressLead = 20 * time.Millisecond
)

// A progress tells a client of a call's output, and that the call still runs.
// It drops what the client is too slow for, so that writing to it never waits.
type progress struct {
	token         any
	written       chan struct{}
	quit, stopped chan struct{}

	mu     sync.Mutex
	unsent []byte
	// state is what a heartbeat says, if not that the call runs.
	state string
}

func (c *call) startProgress(ctx context.Context) *progress {
	p := &progress{token: c.req.Params.GetProgressToken(), written: make(chan struct{}, 1), quit: make(chan struct{}), stopped: make(chan struct{})}
	go func() {
		defer close(p.stopped)
		start := time.Now()
		p.await(progressInterval, nil)                                                   // A quick call needs none.
		for count := 1.0; p.await(c.heartbeat, p.written) && ctx.Err() == nil; count++ { // A cancelled call sends no more.
			if !p.wanted() {
				c.client.keepAlive()
				continue
			}
			message := p.take(time.Since(start))
			// A client that cannot be told is noticed elsewhere.
			_ = c.req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: p.token, Progress: count, Message: message})
			time.Sleep(progressLead)
			p.await(progressInterval-progressLead, nil)
		}
	}()
	return p
}

func (p *progress) wanted() bool { return p.token != nil }

// await reports whether to go on.
func (p *progress) await(most time.Duration, wake <-chan struct{}) bool {
	select {
	case <-p.quit:
	case <-wake:
	case <-time.After(most):
	}
	select {
	case <-p.quit:
		return false
	default:
		return true
	}
}

// stop must come before the result, which no progress may follow.
func (p *progress) stop() {
	close(p.quit)
	<-p.stopped
}

func (p *progress) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unsent = append(p.unsent, data[max(len(data)-progressBytes, 0):]...)
	p.unsent = p.unsent[max(len(p.unsent)-progressBytes, 0):]
	select {
	case p.written <- struct{}{}:
	default:
	}
	return len(data), nil
}

func (p *progress) setState(state string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = state
}

// take returns the output since the last time, or else a heartbeat.
func (p *progress) take(age time.Duration) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.written: // What that was for goes now.
	default:
	}
	n := wholeRunes(p.unsent)
	text := strings.ToValidUTF8(string(p.unsent[:n]), "\uFFFD")
	p.unsent = p.unsent[n:]
	return cmp.Or(text, fmt.Sprintf("[%s after %v]\n", cmp.Or(p.state, "still running"), age.Round(time.Second)))
}

// wholeRunes is the length of text without a last character that is cut short.
func wholeRunes(text []byte) int {
	for i := len(text) - 1; i >= max(len(text)-utf8.UTFMax, 0); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return i
		}
	}
	return len(text)
}
