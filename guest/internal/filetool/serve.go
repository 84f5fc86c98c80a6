// Package filetool implements Read, Write, Edit, Glob and Grep. It runs in a
// short-lived process inside the sandbox, with the workload's credentials and
// limits, so it can reach nothing that a command could not and checks no path.
package filetool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/cordon-run/cordon/guest/wire"
)

const defaultBudget = 30_000

// Serve reads one wire.FileRequest from in and writes one wire.FileReply to out.
// A tool's failure is part of the reply; the error is that of the exchange.
func Serve(in io.Reader, out io.Writer) error {
	var req wire.FileRequest
	if err := json.NewDecoder(in).Decode(&req); err != nil {
		return fmt.Errorf("read the file request: %w", err)
	}
	enc := json.NewEncoder(out)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(answer(req)); err != nil {
		return fmt.Errorf("write the file reply: %w", err)
	}
	return nil
}

func answer(req wire.FileRequest) wire.FileReply {
	budget := req.MaxOutput
	if budget <= 0 {
		budget = defaultBudget
	}
	reply, err := run(req, budget)
	if err != nil {
		reply = wire.FileReply{Text: err.Error(), Failed: true}
	}
	reply.Text = printable(reply.Text)
	if len(reply.Text) > budget {
		reply.Text, reply.Truncated = clip(reply.Text, budget), true
	}
	return reply
}

func run(req wire.FileRequest, budget int) (wire.FileReply, error) {
	set := 0
	for _, is := range []bool{req.Read != nil, req.Write != nil, req.Edit != nil, req.Glob != nil, req.Grep != nil} {
		if is {
			set++
		}
	}
	switch {
	case set != 1:
		return wire.FileReply{}, errors.New("a file request must name exactly one tool")
	case req.Read != nil:
		return read(req.Read, budget)
	case req.Write != nil:
		return write(req.Write)
	case req.Edit != nil:
		return edit(req.Edit)
	case req.Glob != nil:
		return glob(req.Glob, budget)
	default:
		return grep(req.Grep, budget)
	}
}

// printable replaces what is not UTF-8, as in a file's name.
func printable(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
