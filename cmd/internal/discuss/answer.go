package discuss

import (
	"slices"
	"strings"

	"github.com/cordon-run/cordon/supervisor/published"
)

// claim returns the hand-over that an agent writes for, and keeps other agents from it.
// It is nil if the agent names none, and none waits. It may have been answered.
func (m Move) claim(a published.Answer) (*published.HandOver, error) {
	c, mine := m.Waiting(), m.By.Name+"/"+a.Key
	if a.HandOver != "" {
		id, _, _ := strings.Cut(a.HandOver, "h")
		if c, _ = Find(m.Thread, id); c == nil || c.HandOver == nil {
			return nil, Refuse(published.Missing, "the thread %s has no hand-over %s", m.ID, a.HandOver)
		}
	}
	if c == nil {
		return nil, nil
	}
	switch h := c.HandOver; {
	case h.State == published.Superseded, a.HandOver != "" && a.HandOver != h.ID:
		return nil, Refuse(published.SummonedAnew, "the hand-over %s has given way to a later one; read the thread again", a.HandOver)
	case h.State == published.Withdrawn:
		return nil, Refuse(published.TakenBack, "the hand-over %s was withdrawn", h.ID)
	case h.Claim != "" && h.Claim != mine:
		return nil, Refuse(published.Duplicate, "another agent has taken up the hand-over %s, so this would be a duplicate", h.ID)
	}
	c.HandOver.Claim = mine
	return c.HandOver, nil
}

// Reply adds an agent's comment. Only the full reply to its own acknowledgment may follow an agent's, until a person asks again.
func (m Move) Reply(text string, a published.Answer) (published.Comment, error) {
	h, err := m.claim(a)
	switch {
	case err != nil:
	case h == nil && a.Acknowledgment:
		err = Refuse(published.Invalid, "no hand-over waits in the thread, so there is nothing to acknowledge; send the full reply")
	case h == nil && len(m.Comments) > 0 && m.Comments[len(m.Comments)-1].Author.Agent:
		err = Refuse(published.Duplicate, "an agent has the last word in the thread %s, so this would be a duplicate", m.ID)
	case h != nil && (h.State == published.Answered || a.Acknowledgment && h.State == published.Acknowledged):
		err = Refuse(published.Duplicate, "the hand-over %s is %s already, so this would be a duplicate", h.ID, h.State)
	}
	if err != nil {
		return published.Comment{}, err
	}
	c, err := m.add(text, maxComments+2) // The last comment that a person can write still gets its answer.
	switch {
	case err != nil:
		return published.Comment{}, err
	case h == nil:
	case a.Acknowledgment:
		h.State, h.Acknowledgment, c.Answers, c.Acknowledgment = published.Acknowledged, c.ID, h.ID, true
	default:
		h.State, h.Reply, c.Answers = published.Answered, c.ID, h.ID
	}
	return *c, nil
}

// Conclude closes the thread for an agent, which answers what waits in it. It hides nothing that was said since that was handed over.
func (m Move) Conclude(a published.Answer) error {
	h, err := m.claim(a)
	if err != nil {
		return err
	}
	if h != nil {
		since := func(c published.Comment) bool {
			return !c.Author.Agent && c.CreatedAt.After(h.At) || c.HandOver != nil && c.HandOver != h && c.HandOver.State.Waits()
		}
		if a.HandOver != "" && slices.ContainsFunc(m.Comments, since) {
			return Refuse(published.SummonedAnew, "a person has added to the thread since the hand-over %s, so it stays open", h.ID)
		}
		h.State = published.Answered
	}
	m.Resolve()
	return nil
}

// Publish notes that the Move's Version was made for a hand-over, which gets only one.
func (m Move) Publish(a published.Answer) error {
	h, err := m.claim(a)
	if err != nil {
		return err
	}
	if h.Version != 0 || h.State == published.Answered {
		return Refuse(published.Duplicate, "the hand-over %s has had its version or its reply, so this would be a duplicate", h.ID)
	}
	h.Version = m.Version
	return nil
}
