package auditcmd

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/cordon-run/cordon/supervisor/audit"
)

// maxSummary is how many characters of a record fit in a table.
const maxSummary = 120

// escape spells out what a terminal would obey or hide, since an agent chose it.
func escape(text string) string {
	var out strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

func shorten(text string, most int) string {
	if short := fmt.Sprintf("%.*s", most, text); short != text {
		return escape(short) + "…"
	}
	return escape(text)
}

// printJSON also escapes the controls beyond ASCII, which encoding/json lets through.
func printJSON(w io.Writer, v any) error {
	var text, out bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	for _, r := range text.String() {
		if r == '\n' || strconv.IsPrint(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	_, err := out.WriteTo(w)
	return err
}

// A row is a record in brief. Its text is not escaped yet.
type row struct{ action, status, summary string }

func rowOf(e audit.Entry) (r row) {
	switch {
	case e.Call != nil:
		r.action, r.summary = string(e.Call.Decision.Action), e.Call.Input.String()
		if e.Call.Original != nil {
			r.summary = "rewritten: " + r.summary
		}
		if e.Call.Probe {
			r.summary = "probe: " + r.summary
		}
	case e.Result != nil:
		r.summary = join(e.Result.Tool, e.Result.Error)
	case e.Approval != nil:
		r.status, r.summary = e.Approval.Outcome, join(e.Approval.Scope, e.Approval.By, e.Approval.Reason)
	case e.Connection != nil:
		r.action, r.summary = string(e.Connection.Action), join(target(e.Connection), e.Connection.Request, e.Connection.Failure)
		if c := e.Connection; c.Closed {
			r.status, r.summary = "closed", join(r.summary, fmt.Sprintf("%d bytes sent, %d received", c.Sent, c.Received))
		} else if c.Count > 1 {
			r.summary = join(r.summary, fmt.Sprintf("%d times", c.Count))
		}
	case e.Apply != nil:
		a := e.Apply
		r.summary = join(a.Workspace, fmt.Sprintf("%d added, %d modified, %d deleted", a.Added, a.Modified, a.Deleted), a.Error)
		if a.Error != "" {
			r.status = "error"
		}
	case e.PolicyChange != nil:
		r.summary = join(e.PolicyChange.File, e.PolicyChange.Summary, e.PolicyChange.Error)
		if e.PolicyChange.Error != "" {
			r.status = "refused"
		}
	case e.SessionEvent != nil:
		r.summary = join(e.SessionEvent.Event, e.SessionEvent.Workspace, e.SessionEvent.Detail)
	}
	if e.Result != nil {
		r.status = e.Result.Status
	}
	return r
}

func join(parts ...string) (text string) {
	for _, part := range parts {
		if part != "" && text != "" {
			text += ": "
		}
		text += part
	}
	return text
}

func target(c *audit.Connection) string { return net.JoinHostPort(c.Host, strconv.Itoa(c.Port)) }

// The columns have fixed widths, so that "tail -f" can add to them.
const rowFormat = "%-7v %-19s  %-8.8s  %-10s  %-6s  %-14s  %s\n"

func printHeading(w io.Writer) {
	fmt.Fprintf(w, rowFormat, "SEQ", "TIME", "SESSION", "KIND", "ACTION", "STATUS", "WHAT")
}

// printRow takes joined to say that a call would have its result, if there were one.
func printRow(w io.Writer, e audit.Entry, joined bool) error {
	r := rowOf(e)
	if e.Result != nil && e.Result.Status == "failed" && e.Result.ExitCode != nil {
		r.status += fmt.Sprintf(" (%d)", *e.Result.ExitCode)
	} else if joined && e.Call != nil && e.Result == nil {
		r.status = audit.NoResult
	}
	cell := func(text string) string { return escape(cmp.Or(text, "-")) }
	_, err := fmt.Fprintf(w, rowFormat, e.Seq, e.Time.Local().Format(time.DateTime), cell(e.Session), cell(string(e.Kind)),
		cell(r.action), cell(r.status), shorten(r.summary, maxSummary))
	return err
}

// counted writes "1 call" or "2 calls".
func counted[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
