// Package filetool implements the tools that work on files. It runs in a
// short-lived process inside the sandbox, with the workload's credentials and
// limits, so it can reach nothing that a command could not and checks no path.
package filetool

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/cordon-run/cordon/guest/internal/account"
	"github.com/cordon-run/cordon/guest/wire"
)

const defaultBudget = 30_000

// An exchange is one request, and the bytes of a file that follow it or its reply.
type exchange struct {
	budget  int
	editor  bool
	in      io.Reader
	content io.ReadCloser
	// follow writes what comes after the reply, if that is no file's content.
	follow func(io.Writer) error
}

// Serve reads one wire.FileRequest from in and writes one wire.FileReply to out,
// each on a line. A tool's failure is part of the reply; the error is that of the exchange.
func Serve(in io.Reader, out io.Writer) error {
	lines := bufio.NewReaderSize(in, 64<<10)
	var req wire.FileRequest
	line, _ := lines.ReadBytes('\n') // A line that is cut does not decode.
	if err := json.Unmarshal(line, &req); err != nil {
		return fmt.Errorf("read the file request: %w", err)
	}
	x := &exchange{budget: req.MaxOutput, editor: req.Editor, in: lines}
	if x.budget <= 0 {
		x.budget = defaultBudget
	}
	enc := json.NewEncoder(out)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(x.answer(req)); err != nil {
		return fmt.Errorf("write the file reply: %w", err)
	}
	if x.follow != nil {
		return x.follow(out)
	} else if x.content == nil {
		return nil
	}
	defer x.content.Close()
	_, err := io.Copy(out, x.content)
	return err
}

func (x *exchange) answer(req wire.FileRequest) wire.FileReply {
	reply, err := x.run(req)
	if x.editor {
		err = inEditorsWords(err)
	}
	if err != nil {
		reply = wire.FileReply{Text: err.Error(), Failed: true, NotFound: errors.Is(err, fs.ErrNotExist)}
		errors.As(err, &reply.Errno)
	}
	reply.Text = printable(reply.Text)
	if len(reply.Text) > x.budget {
		reply.Text, reply.Truncated = clip(reply.Text, x.budget), true
	}
	return reply
}

func (x *exchange) run(req wire.FileRequest) (wire.FileReply, error) {
	var named []func() (wire.FileReply, error)
	offer := func(set bool, tool func() (wire.FileReply, error)) {
		if set {
			named = append(named, tool)
		}
	}
	offer(req.Read != nil && x.editor, func() (wire.FileReply, error) { return x.view(req.Read) })
	offer(req.Read != nil && !x.editor, func() (wire.FileReply, error) { return x.read(req.Read) })
	offer(req.Write != nil, func() (wire.FileReply, error) { return write(req.Write) })
	offer(req.Edit != nil, func() (wire.FileReply, error) { return edit(req.Edit) })
	offer(req.Insert != nil, func() (wire.FileReply, error) { return insert(req.Insert) })
	offer(req.Patch != nil, func() (wire.FileReply, error) { return patch(req.Patch) })
	offer(req.Delete != nil, func() (wire.FileReply, error) { return remove(req.Delete) })
	offer(req.Glob != nil, func() (wire.FileReply, error) { return glob(req.Glob, x.budget) })
	offer(req.Grep != nil, func() (wire.FileReply, error) { return grep(req.Grep, x.budget) })
	offer(req.Upload != nil, func() (wire.FileReply, error) { return upload(req.Upload, x.in) })
	offer(req.Download != nil, func() (wire.FileReply, error) { return x.download(req.Download) })
	offer(req.Manage != nil, func() (wire.FileReply, error) { return x.manage(req.Manage) })
	if len(named) != 1 {
		return wire.FileReply{}, errors.New("a file request must name exactly one tool")
	}
	if req.AsRoot {
		if _, err := account.Root.Become(); err != nil {
			return wire.FileReply{}, fmt.Errorf("become root: %w", err)
		}
	}
	return named[0]()
}

// printable replaces what is not UTF-8, as in a file's name.
func printable(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
