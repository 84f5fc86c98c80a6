package fleettest

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// A Link passes connections to some addresses in turn, as a load balancer does. It can be cut.
type Link struct {
	Address string
	cut     atomic.Bool
}

// NewLink returns one that lasts as long as the test.
func NewLink(t testing.TB, to ...string) *Link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &Link{Address: listener.Addr().String()}
	var passing sync.WaitGroup
	passing.Go(func() {
		for turn := 0; ; turn++ {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.pass(near, to, turn)
		}
	})
	t.Cleanup(func() {
		_ = listener.Close() // Nothing is lost.
		passing.Wait()
	})
	return l
}

// Cut has the link drop all bytes without a word, or pass those of new connections again.
func (l *Link) Cut(cut bool) { l.cut.Store(cut) }

func (l *Link) pass(near net.Conn, to []string, turn int) {
	defer near.Close()
	for i := range to {
		far, err := net.Dial("tcp", to[(turn+i)%len(to)])
		if err != nil {
			continue
		}
		defer far.Close()
		go func() {
			l.carry(far, near)
			far.Close()
		}()
		l.carry(near, far)
		return
	}
}

func (l *Link) carry(to io.Writer, from io.Reader) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if l.cut.Load() {
			to = io.Discard
		}
		if _, failure := to.Write(buffer[:n]); err != nil || failure != nil {
			return
		}
	}
}
