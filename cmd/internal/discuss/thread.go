// Package discuss has the rules of published artifacts: what may be published, and
// how a thread changes. They see to it that a hand-over is answered once, by one agent.
package discuss

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cordon-run/cordon/supervisor/published"
)

// maxComments keeps a thread to what the store holds as one value.
const maxComments = 200

// Refuse returns a *published.Refusal.
func Refuse(reason published.Reason, format string, args ...any) error {
	return &published.Refusal{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// ThreadOf returns the thread in a comment's or a hand-over's id: t7 of t7c2 and of t7c2h1.
func ThreadOf(id string) string {
	thread, _, _ := strings.Cut(id, "c")
	return thread
}

// A Move is one change to a thread.
type Move struct {
	*published.Thread
	By  published.Author
	Now time.Time
	// Version is the artifact's newest.
	Version int
}

// CheckComment refuses text that cannot be a comment.
func CheckComment(text string) error {
	switch {
	case len(text) > published.MaxComment:
		return Refuse(published.TooLarge, "the comment has %d bytes, and may have %d (16 KiB); shorten it, or split it", len(text), published.MaxComment)
	case strings.TrimSpace(text) == "":
		return Refuse(published.Invalid, "the comment is empty")
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		return Refuse(published.Invalid, "the comment is not text: it must be UTF-8, with no NUL")
	}
	return nil
}

func (m Move) add(text string, most int) (*published.Comment, error) {
	if err := CheckComment(text); err != nil {
		return nil, err
	}
	if len(m.Comments) >= most {
		return nil, Refuse(published.Full, "the thread has %d comments, which is the most that one takes; start another", len(m.Comments))
	}
	id := m.ID + "c" + strconv.Itoa(len(m.Comments)+1)
	m.Comments = append(m.Comments, published.Comment{ID: id, Thread: m.ID, Author: m.By, Text: text, CreatedAt: m.Now, Version: m.Version})
	return &m.Comments[len(m.Comments)-1], nil
}

// Comment adds a person's, which opens the thread again.
func (m Move) Comment(n published.NewComment) (published.Comment, error) {
	c, err := m.add(n.Text, maxComments)
	if m.Resolved = nil; err == nil && n.ToAgent {
		err = m.HandOver(c.ID)
	}
	if err != nil {
		return published.Comment{}, err
	}
	return *c, nil
}

// Find returns a comment of the thread.
func Find(t *published.Thread, id string) (*published.Comment, error) {
	i := slices.IndexFunc(t.Comments, func(c published.Comment) bool { return c.ID == id })
	if i < 0 {
		return nil, Refuse(published.Missing, "there is no comment %.100q", id)
	}
	return &t.Comments[i], nil
}

// HandOver hands a person's comment to the agent, for the first time or again. Any that waits gives way.
func (m Move) HandOver(comment string) error {
	c, err := Find(m.Thread, comment)
	switch {
	case err != nil:
		return err
	case c.Author.Agent:
		return Refuse(published.Invalid, "the comment %s is an agent's, and only a person's can be handed over", c.ID)
	case len(m.Comments) > maxComments:
		return Refuse(published.Full, "the thread has no room for an answer; start another")
	}
	if waiting := m.Waiting(); waiting != nil {
		waiting.HandOver.State = published.Superseded
	}
	times := 0
	if c.HandOver != nil {
		times, _ = strconv.Atoi(strings.TrimPrefix(c.HandOver.ID, c.ID+"h")) // It was written so below.
	}
	m.Resolved, c.HandOver = nil, &published.HandOver{ID: c.ID + "h" + strconv.Itoa(times+1), By: m.By.Name, At: m.Now, State: published.Open}
	return nil
}

// Withdraw takes back a comment's hand-over that has no answer yet.
func (m Move) Withdraw(comment string) error {
	c, err := Find(m.Thread, comment)
	switch {
	case err != nil:
		return err
	case c.HandOver == nil:
		return Refuse(published.Invalid, "the comment %s has not been handed over", c.ID)
	case c.HandOver.State == published.Answered:
		return Refuse(published.Duplicate, "the comment %s has been answered already", c.ID)
	case c.HandOver.State.Waits():
		c.HandOver.State = published.Withdrawn
	}
	return nil
}

// Resolve closes the thread for a person, which withdraws what waits in it.
func (m Move) Resolve() {
	if waiting := m.Waiting(); waiting != nil {
		waiting.HandOver.State = published.Withdrawn
	}
	if m.Resolved == nil {
		m.Resolved = &published.Resolution{By: m.By, At: m.Now}
	}
}
