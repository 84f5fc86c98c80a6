package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/tool"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// maxEvent bounds a line from the sandbox: a file has at most 64 KiB of labels, and JSON takes up to six bytes for one.
const maxEvent = 512 << 10

// A FileCall is a program's use of the sandbox's files: an upload if From is
// set, a download if Into is, and otherwise what its Verb says.
type FileCall struct {
	ID string
	sandbox.FileManage
	// AsRoot needs a session that is Furnished.
	AsRoot bool
	// From is read as by Upload. Labels, unless nil, then take the place of the file's.
	From   io.Reader
	Labels map[string]string
	// Into is written as by Download.
	Into io.Writer
	// Each is given what a Verb yields. An error ends the call.
	Each func(sandbox.FileEvent) error
}

// Tool is what the call is to the policy. A move is a Write of both paths.
func (c FileCall) Tool() string {
	switch {
	case c.Into != nil:
		return "Read"
	case c.From == nil && (c.Verb == sandbox.VerbStat || c.Verb == sandbox.VerbList || c.Verb == sandbox.VerbWatch):
		return "Glob"
	}
	return "Write"
}

// File runs a FileCall. The Errno is the system's reason for a failure, if it gave one.
func (s *Session) File(ctx context.Context, c FileCall) (Result, syscall.Errno) {
	t := manageTask(c)
	if c.From != nil {
		content := &uploaded{Reader: c.From}
		defer content.close()
		t = uploadTask(c, content, false)
	} else if c.Into != nil {
		t = downloadTask(c)
	}
	r := s.attempts(ctx, t)
	return r.finish(), r.errno
}

func manageTask(c FileCall) task {
	t := task{id: c.ID, call: policy.Call{Tool: c.Tool(), Path: c.Path}}
	in := tool.Manage{Action: string(c.Verb), Path: c.Path, To: c.To}
	if c.Verb == sandbox.VerbMove {
		t.call.Args = []string{c.To}
	}
	if paths := c.Path + " " + c.To; c.Path == "" || !utf8.ValidString(paths) || strings.Contains(paths, "\x00") {
		t.invalid = errors.New("the path is empty, or is not valid UTF-8, or has a NUL byte")
	}
	t.invalid = cmp.Or(checkLength(c.Path), checkLength(c.To), t.invalid)
	t.input = in.JSON
	t.rewrite = func(input json.RawMessage) task {
		other, err := tool.ParseManage(input)
		if err != nil {
			return task{invalid: err}
		}
		c := c
		c.Path, c.To = other.Path, other.To
		return manageTask(c)
	}
	t.do = func(ctx context.Context, r *run) { r.manage(ctx, c) }
	return t
}

func (r *run) manage(ctx context.Context, c FileCall) {
	if c.Verb != sandbox.VerbWatch {
		var cancel context.CancelFunc
		ctx, cancel = r.withTimeout(ctx, 0)
		defer cancel()
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var pending []byte
	r.serveFile(ctx, sandbox.FileRequest{Manage: &c.FileManage, AsRoot: c.AsRoot, Out: writerFunc(func(p []byte) (n int, err error) {
		if pending, err = eachEvent(append(pending, p...), c.Each); err != nil {
			stop(unwanted{err})
		}
		return len(p), nil
	})})
	if why, ok := errors.AsType[unwanted](context.Cause(ctx)); ok {
		r.result.Notes = nil
		r.fail(why.error)
	}
}

// unwanted is why the rest of a call's events are not.
type unwanted struct{ error }

// eachEvent returns what follows the last whole line.
func eachEvent(lines []byte, each func(sandbox.FileEvent) error) (rest []byte, err error) {
	for {
		line, rest, whole := bytes.Cut(lines, []byte("\n"))
		if len(line) > maxEvent {
			return nil, errors.New("the sandbox described a file at too great a length")
		} else if !whole {
			return lines, nil
		}
		var e sandbox.FileEvent
		if err := json.Unmarshal(line, &e); err != nil || e.Change == "" && e.Entry == nil {
			return nil, fmt.Errorf("read the file worker's reply: %w", cmp.Or(err, io.ErrUnexpectedEOF))
		}
		if err := each(e); err != nil {
			return nil, err
		}
		lines = rest
	}
}
