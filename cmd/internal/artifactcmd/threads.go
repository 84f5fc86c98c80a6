package artifactcmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/connect"
	"github.com/cordon-run/cordon/cmd/internal/discuss"
	"github.com/cordon-run/cordon/cmd/internal/display"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/published"
)

func threadCommands() []*cobra.Command {
	return []*cobra.Command{
		commentCommand(), commentsCommand(),
		onComment("hand-over", "Hand a comment to the agent, for the first time or again", (*api.Client).HandOver),
		onComment("withdraw", "Take back a hand-over that has no answer yet", (*api.Client).Withdraw),
		work(resolve).run(&cobra.Command{Use: "resolve ID THREAD", Short: "Resolve a thread, and withdraw what waits in it"}, 2, 2),
		work(reopen).run(&cobra.Command{Use: "reopen ID THREAD", Short: "Open a thread again"}, 2, 2),
		traceCommand(),
	}
}

func commentCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "comment ID TEXT", Short: "Comment on a published artifact, and print the thread's id",
		Long:    "Comment on a published artifact, and print the thread's id. A TEXT of - is standard input.",
		Example: `  cordon artifact comment "$id" "Make the main button say Download" --to-agent`,
	}
	var n published.NewComment
	cmd.Flags().BoolVar(&n.ToAgent, "to-agent", false, "hand it to the agent")
	cmd.Flags().StringVar(&n.Thread, "thread", "", "add to `THREAD` (default a new one)")
	asJSON := jsonFlag(cmd)
	return work(func(ctx context.Context, link *connect.Link, id string, args []string) (err error) {
		if n.Text = args[0]; n.Text == "-" {
			raw, err := readFile("-", 1<<20)
			if err != nil {
				return err
			}
			text, _ := published.Text(raw)
			n.Text = cmp.Or(text, string(raw))
		}
		if err := discuss.CheckComment(n.Text); err != nil { // JSON would hide what is not UTF-8.
			return err
		}
		c, err := comment(ctx, link, id, n)
		if err != nil {
			return err
		} else if *asJSON {
			return display.JSON(c)
		}
		_, err = fmt.Println(display.Line(c.Thread))
		return err
	}).run(cmd, 2, 2)
}

func comment(ctx context.Context, link *connect.Link, id string, n published.NewComment) (published.Comment, error) {
	if n.ToAgent || !isAgent(ctx, link) {
		return link.Comment(ctx, id, n)
	}
	done, err := byTool(ctx, link, toolInput{Action: "reply", ID: id, Thread: n.Thread, Text: n.Text}, nil)
	return *cmp.Or(done.Comment, new(published.Comment)), err
}

func resolve(ctx context.Context, link *connect.Link, id string, args []string) (err error) {
	if isAgent(ctx, link) {
		_, err = byTool(ctx, link, toolInput{Action: "resolve", ID: id, Thread: args[0]}, nil)
	} else {
		_, err = link.ResolveThread(ctx, id, args[0])
	}
	return err
}

func reopen(ctx context.Context, link *connect.Link, id string, args []string) error {
	_, err := link.ReopenThread(ctx, id, args[0])
	return err
}

func commentsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "comments ID", Short: "Print the threads of comments"}
	asJSON := jsonFlag(cmd)
	return work(func(ctx context.Context, link *connect.Link, id string, _ []string) error {
		d, err := link.Discussion(ctx, id)
		if err != nil {
			return err
		} else if *asJSON {
			return display.JSON(d.Threads)
		}
		var text strings.Builder
		for _, t := range d.Threads {
			text.WriteString(describe(t))
		}
		_, err = fmt.Print(display.Lines(text.String()))
		return err
	}).run(cmd, 1, 1)
}

// describe sets each line of a comment off, so that none can pass for another's heading.
func describe(t published.Thread) string {
	text := t.ID + ", open\n"
	if t.Resolved != nil {
		text = fmt.Sprintf("%s, resolved by %s\n", t.ID, t.Resolved.By)
	}
	for _, c := range t.Comments {
		if text += fmt.Sprintf("  %s by %s, %s, on version %d", c.ID, c.Author, display.When(c.CreatedAt), c.Version); c.HandOver != nil {
			text += ", handed over: " + string(c.HandOver.State)
		}
		text += "\n" + published.Fence("  | ").Quote(c.Text)
	}
	return text
}

// commentIn takes a thread for the last comment that a person wrote in it.
func commentIn(ctx context.Context, link *connect.Link, id, ref string) (string, error) {
	if discuss.ThreadOf(ref) != ref {
		return ref, nil
	}
	t, err := link.Thread(ctx, id, ref)
	for _, c := range slices.Backward(t.Comments) {
		if !c.Author.Agent {
			return c.ID, nil
		}
	}
	return ref + "c1", err
}

const aboutComments = "\n\nA thread's id stands for the last comment that a person wrote in it."

func onComment(name, short string, do func(c *api.Client, ctx context.Context, id, comment string) (published.Thread, error)) *cobra.Command {
	return work(func(ctx context.Context, link *connect.Link, id string, args []string) error {
		comment, err := commentIn(ctx, link, id, args[0])
		if err == nil {
			_, err = do(link.Client, ctx, id, comment)
		}
		return err
	}).run(&cobra.Command{Use: name + " ID COMMENT", Short: short, Long: short + "." + aboutComments}, 2, 2)
}

func traceCommand() *cobra.Command {
	const short = "Print what each gate and stage of a watch decided about a comment"
	cmd := &cobra.Command{Use: "trace ID COMMENT", Short: short, Long: short + "." + aboutComments}
	asJSON := jsonFlag(cmd)
	return work(func(ctx context.Context, link *connect.Link, id string, args []string) error {
		comment, err := commentIn(ctx, link, id, args[0])
		if err != nil {
			return err
		}
		steps, err := link.Trace(ctx, id, comment)
		if err != nil {
			return err
		}
		return table(*asJSON, steps, "WHEN STAGE OUTCOME TOKENS WHY", func(s published.Step) []string {
			tokens := ""
			if s.Model != "" {
				tokens = fmt.Sprintf("%d+%d", s.InputTokens, s.OutputTokens)
			}
			return []string{display.When(s.At), s.Stage, s.Outcome, tokens, strings.TrimSpace(fmt.Sprintf("%s %.200s", s.Reason, strings.Join(strings.Fields(s.Detail), " ")))}
		})
	}).run(cmd, 2, 2)
}
