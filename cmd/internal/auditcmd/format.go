package auditcmd

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/auditview"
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

// The columns have fixed widths, so that "tail -f" can add to them.
const rowFormat = "%-7v %-19s  %-8.8s  %-10s  %-6s  %-14s  %s\n"

func printHeading(w io.Writer) {
	fmt.Fprintf(w, rowFormat, "SEQ", "TIME", "SESSION", "KIND", "ACTION", "STATUS", "WHAT")
}

// printRow takes joined to say that a call would have its result, if there were one.
func printRow(w io.Writer, e audit.Entry, joined bool) error {
	r := auditview.RowOf(e)
	if e.Result != nil && e.Result.Status == "failed" && e.Result.ExitCode != nil {
		r.Status += fmt.Sprintf(" (%d)", *e.Result.ExitCode)
	} else if joined && e.Call != nil && e.Result == nil {
		r.Status = audit.NoResult
	}
	cell := func(text string) string { return escape(cmp.Or(text, "-")) }
	_, err := fmt.Fprintf(w, rowFormat, e.Seq, e.Time.Local().Format(time.DateTime), cell(e.Session), cell(string(e.Kind)),
		cell(r.Action), cell(r.Status), shorten(r.Summary, maxSummary))
	return err
}
