package wasm

import (
	"context"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
)

// An input reads a call's Stdin only when the module asks for some.
type input struct {
	from    io.Reader // nil at its end
	buf     []byte
	ready   []byte
	pending chan readResult
}

type readResult struct {
	size int
	err  error
}

func (in *input) read(ctx context.Context, request *link.Input) *link.Reply {
	var timeout <-chan time.Time
	if request.Wait >= 0 {
		timeout = time.After(request.Wait)
	}
	for len(in.ready) == 0 && in.from != nil {
		if in.buf == nil {
			in.buf = make([]byte, link.MaxData/2)
		}
		if in.pending == nil {
			in.pending = make(chan readResult, 1)
			go func(result chan<- readResult, from io.Reader, buf []byte) {
				size, err := from.Read(buf)
				result <- readResult{size, err}
			}(in.pending, in.from, in.buf)
			// Input that is there already should not seem to be missing.
			if request.Wait == 0 {
				timeout = time.After(time.Millisecond)
			}
		}
		select {
		case result := <-in.pending:
			if in.ready, in.pending = in.buf[:result.size], nil; result.err != nil {
				in.from = nil
			}
		case <-timeout:
			if len(in.pending) == 0 {
				return &link.Reply{Errno: unix.EAGAIN}
			}
			timeout = time.After(0)
		case <-ctx.Done():
			return &link.Reply{Errno: unix.EINTR}
		}
	}
	size := min(max(request.Max, 0), len(in.ready))
	data := in.ready[:size]
	in.ready = in.ready[size:]
	return &link.Reply{Data: data}
}
