package sniff

import (
	"bytes"
	"math"
)

// A Watcher follows what a client sends and holds back each ClientHello and
// request head until Check has passed the host in it. Bytes that may yet be
// another protocol are not held, since their sender may be waiting for an answer.
type Watcher struct {
	Check func(Claim) error

	protocol Protocol
	// next reads one unit. It returns its length, or zero if there is only a part.
	next func(*Watcher, []byte) (int, error)
	// free is how many bytes come before next.
	free int64
	// held is an unfinished unit, of which early bytes have been let through.
	held  []byte
	early int
	h2    *headerDecoder
}

// Protocol returns what the client has been found to speak.
func (w *Watcher) Protocol() Protocol { return w.protocol }

// Holding reports whether bytes wait for the rest of their unit.
func (w *Watcher) Holding() bool { return len(w.held) > w.early }

// Free returns how many bytes may now go round Feed, if Skip is told of them.
func (w *Watcher) Free() int64 { return w.free }

// Skip counts bytes that went round Feed.
func (w *Watcher) Skip(n int) { w.free -= int64(n) }

// Feed takes the next bytes and returns those that may be sent on, which may be a
// part of p. After an error they are the last.
func (w *Watcher) Feed(p []byte) (pass []byte, err error) {
	kept := len(w.held) > 0
	if kept {
		p = append(w.held, p...)
	}
	done := 0
	for done < len(p) && err == nil {
		n := int(min(w.free, int64(len(p)-done)))
		if n > 0 {
			w.Skip(n)
		} else if n, err = w.step(p[done:]); n == 0 {
			break
		}
		done += n
	}
	end := max(done, w.early)
	if w.protocol == Undecided && err == nil {
		end = len(p)
	}
	pass, w.early = p[w.early:end], end-done
	switch {
	case done == len(p):
		w.held = nil
	case kept && done == 0:
		w.held = p
	default:
		w.held = bytes.Clone(p[done:])
	}
	return pass, err
}

func (w *Watcher) step(b []byte) (int, error) {
	if w.next == nil {
		if n := len(b) - len(bytes.TrimLeft(b, "\r\n")); n > 0 {
			return n, nil
		}
		switch w.protocol = Detect(b); w.protocol {
		case Undecided:
			return 0, nil
		case Other:
			w.next = (*Watcher).rest
		case TLS:
			w.next = (*Watcher).hello
		case HTTP1:
			w.next = (*Watcher).request
		case HTTP2:
			w.next = (*Watcher).preface
		}
	}
	return w.next(w, b)
}

func (w *Watcher) rest(b []byte) (int, error) {
	w.free = math.MaxInt64
	return len(b), nil
}

func (w *Watcher) hello(b []byte) (int, error) {
	hello, n, err := ReadHello(b)
	if n == 0 {
		return 0, err
	}
	if hello.Name != "" {
		if err := w.Check(Claim{Protocol: TLS, Host: hello.Name}); err != nil {
			return 0, err
		}
	}
	w.free = math.MaxInt64
	return n, nil
}
