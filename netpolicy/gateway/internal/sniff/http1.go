package sniff

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
)

func malformed(what string) error { return fmt.Errorf("%w HTTP request: %s", ErrMalformed, what) }

var errTooLong = malformed("its head has more than 65536 bytes")

// A head is what matters of a request's line and headers.
type head struct {
	request          string
	hosts            []string
	length           int64
	chunked, upgrade bool
}

// headLength returns the length of lines up to and with an empty one, or zero if there is none.
func headLength(b []byte) int {
	n := 0
	for line := range bytes.Lines(b) {
		if n += len(line); string(line) == "\r\n" || string(line) == "\n" {
			return n
		}
	}
	return 0
}

func (w *Watcher) request(b []byte) (int, error) {
	if b[0] == '\r' || b[0] == '\n' {
		return 1, nil
	}
	n := headLength(b[:min(len(b), MaxHead)])
	if n == 0 {
		if len(b) >= MaxHead {
			return 0, errTooLong
		}
		return 0, nil
	}
	h, err := parseHead(string(b[:n]))
	if err != nil {
		return 0, err
	}
	for _, host := range h.hosts {
		if err := w.Check(Claim{HTTP1, host, h.request}); err != nil {
			return 0, err
		}
	}
	w.free = h.length
	switch {
	case h.chunked:
		w.next = (*Watcher).chunk
	case h.upgrade: // The server may decline, so what follows may still be a request.
		w.protocol, w.next = Undecided, nil
	}
	return n, nil
}

// parseHead refuses all that servers frame in different ways, since a request could hide there.
func parseHead(text string) (h head, err error) {
	first, text, _ := strings.Cut(text, "\n")
	first = strings.TrimSuffix(first, "\r")
	words := strings.Fields(first)
	if len(words) < 3 || !strings.HasPrefix(words[len(words)-1], "HTTP/1.") || strings.Contains(first, "\r") {
		return h, malformed("its first line is not a method, a path and HTTP/1.1")
	}
	method, target := words[0], words[1]
	if !strings.HasPrefix(target, "/") && target != "*" {
		if _, rest, ok := strings.Cut(target, "://"); ok {
			target = rest
		}
		end := strings.IndexAny(target+"/", "/?#")
		h.hosts, target = append(h.hosts, target[:end]), target[end:]
	}
	target, _, _ = strings.Cut(target, "?")
	h.request, h.upgrade = method+" "+target, method == "CONNECT"
	framed := false
	for line := range strings.Lines(text) {
		if line = strings.TrimSuffix(line[:len(line)-1], "\r"); line == "" {
			break
		}
		name, value, ok := strings.Cut(line, ":")
		if !ok || name == "" || !isToken([]byte(name)) || strings.ContainsAny(value, "\r\x00") {
			return h, malformed("a header is folded, or is not a name, a colon and a value")
		}
		switch value = strings.Trim(value, " \t"); {
		case strings.EqualFold(name, "Host") && value != "":
			h.hosts = append(h.hosts, value)
		case strings.EqualFold(name, "Upgrade"):
			h.upgrade = true
		case strings.EqualFold(name, "Content-Length"):
			length, err := strconv.ParseUint(value, 10, 62)
			if err != nil || framed && (h.chunked || h.length != int64(length)) {
				return h, malformed("its length is unclear")
			}
			h.length, framed = int64(length), true
		case strings.EqualFold(name, "Transfer-Encoding"):
			if framed || !strings.EqualFold(value, "chunked") || words[len(words)-1] != "HTTP/1.1" {
				return h, malformed("its length is unclear")
			}
			h.chunked, framed = true, true
		}
	}
	return h, nil
}

// strictLine returns a line that ends in CRLF, and its length with that, or zero if there is only a part.
func strictLine(b []byte) (line []byte, n int, err error) {
	line, _, whole := bytes.Cut(b[:min(len(b), MaxHead)], []byte("\n"))
	if !whole && len(b) < MaxHead {
		return nil, 0, nil
	}
	if !whole || len(line) == 0 || bytes.IndexByte(line, '\r') != len(line)-1 {
		return nil, 0, malformed("a line of its chunked body does not end in CRLF")
	}
	return line[:len(line)-1], len(line) + 1, nil
}

func (w *Watcher) chunk(b []byte) (int, error) {
	line, n, err := strictLine(b)
	if n == 0 {
		return 0, err
	}
	digits, _, _ := bytes.Cut(line, []byte(";"))
	size, err := strconv.ParseUint(string(bytes.TrimRight(digits, " \t")), 16, 62)
	if err != nil {
		return 0, malformed("a chunk has no size")
	}
	if w.free, w.next = int64(size), (*Watcher).chunkEnd; size == 0 {
		w.next = (*Watcher).trailer
	}
	return n, nil
}

func (w *Watcher) chunkEnd(b []byte) (int, error) {
	line, n, err := strictLine(b)
	if len(line) > 0 {
		return 0, malformed("a chunk is longer than its size")
	}
	if n > 0 {
		w.next = (*Watcher).chunk
	}
	return n, err
}

func (w *Watcher) trailer(b []byte) (int, error) {
	line, n, err := strictLine(b)
	if n > 0 && len(line) == 0 {
		w.next = (*Watcher).request
	} else if name, _, ok := bytes.Cut(line, []byte(":")); n > 0 && (!ok || !isToken(name) || bytes.EqualFold(name, []byte("Host"))) {
		return 0, malformed("a trailer is not a name, a colon and a value, or is Host")
	}
	return n, err
}
