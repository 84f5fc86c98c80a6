package sessioncmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/connect"
	"github.com/cordon-run/cordon/cmd/internal/display"
	"github.com/cordon-run/cordon/supervisor/api"
)

func transcriptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "transcript SESSION",
		Short:   "Print a session's messages, text and calls, oldest first",
		Example: "  cordon session transcript fix --view brief",
		Args:    connect.Takes(1, 1),
	}
	view := cmd.Flags().String("view", "", "the `VIEW`: brief, ordinary or transcript (default brief in brief mode, else ordinary)")
	asJSON := cmd.Flags().Bool("json", false, "print each entry as a line of JSON")
	cmd.RunE = connect.Run(func(ctx context.Context, link *connect.Link, args []string) error {
		s, err := link.Session(ctx, args[0])
		if err != nil {
			return err
		}
		usual := api.OrdinaryView
		if s.Brief {
			usual = api.BriefView
		}
		page := api.TranscriptQuery{View: cmp.Or(api.View(*view), usual), After: new(int64), Limit: 500}
		for {
			t, err := link.Transcript(ctx, s.ID, page)
			for i := 0; i < len(t.Entries) && err == nil; i++ {
				if page.After = &t.Entries[i].Seq; *asJSON {
					err = display.JSON(t.Entries[i])
				} else {
					_, err = fmt.Println(describeEntry(t.Entries[i], page.View))
				}
			}
			if err == nil && !t.Later && t.Hidden > 0 {
				cli.Say("this view hides %d of the entries; --view transcript shows all", t.Hidden)
			}
			if err != nil || !t.Later {
				return err
			}
		}
	})
	return cmd
}

// unescapeHTML undoes the escapes that JSON does not need, and that hide a command's operators.
var unescapeHTML = strings.NewReplacer(`\\`, `\\`, `\u0026`, "&", `\u003c`, "<", `\u003e`, ">")

// describeEntry indents all that is not Cordon's own, so that none of it passes for a heading.
func describeEntry(e api.Entry, view api.View) string {
	what, body := string(e.Kind), e.Text
	switch c := e.Call; {
	case e.Delivery != nil:
		what, body = "message "+e.Delivery.Status, cli.DescribeDelivery(*e.Delivery)
	case c != nil:
		what, body = c.Name+" "+cmp.Or(string(c.Status), string(c.State)), unescapeHTML.Replace(string(c.Input))
		if c.Result != nil {
			body += "\n" + c.Result.Content
		}
		if lines := strings.SplitN(body, "\n", 7); view == api.OrdinaryView && len(lines) == 7 {
			body = strings.Join(append(lines[:6], "…"), "\n")
		}
	}
	body = strings.ReplaceAll("\n"+display.Lines(strings.TrimRight(body, "\n")), "\n", "\n    ")
	return fmt.Sprintf("#%d %s %s%s", e.Seq, e.Time.Local().Format(time.DateTime), display.Line(what), body)
}

func briefCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "brief SESSION [on|off]",
		Short: "Turn brief mode on or off, or print how it stands",
		Args:  connect.Takes(1, 2),
		RunE: inSession(func(ctx context.Context, c *api.Client, session string, rest []string) error {
			if len(rest) > 0 && rest[0] != "on" && rest[0] != "off" {
				return fmt.Errorf("write on or off, not %.40q", rest[0])
			} else if len(rest) > 0 {
				_, err := c.SetBrief(ctx, session, api.BriefSwitch{On: rest[0] == "on"})
				return err
			}
			b, err := c.Brief(ctx, session)
			if err != nil {
				return err
			}
			if !b.Allowed {
				cli.Say("%s", b.Reason)
			}
			_, err = fmt.Println(map[bool]string{true: "on", false: "off"}[b.On])
			return err
		}),
	}
}

func resendCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "resend SESSION ENTRY",
		Short: "Upload a message's failed attachments again",
		Long:  "Upload a message's failed attachments again, without the message. ENTRY is its number in the transcript.",
		Args:  connect.Takes(2, 2),
		RunE: inSession(func(ctx context.Context, c *api.Client, session string, rest []string) error {
			seq, err := strconv.ParseInt(strings.TrimPrefix(rest[0], "#"), 10, 64)
			if err != nil {
				return fmt.Errorf("%.40q is not the number of an entry; cordon session transcript shows them", rest[0])
			}
			e, err := c.Resend(ctx, session, seq)
			if err != nil {
				return err
			}
			for _, a := range e.Delivery.Attachments {
				if a.Reason != "" {
					err = errors.Join(err, fmt.Errorf("%q is still not uploaded: %s", a.Path, a.UploadError))
				}
			}
			return err
		}),
	}
}
