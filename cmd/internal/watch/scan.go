package watch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cordon-run/cordon/supervisor/published"
)

// readTime bounds a request that only reads.
const readTime = time.Minute

// scan reads the threads, sees to what waits, and returns the time to the next scan. An error ends the watch.
func (w *Watch) scan(ctx context.Context) (time.Duration, error) {
	armed := w.arming()
	d, err := w.read(ctx)
	if err != nil {
		if lasts(err) {
			return 0, err
		}
		w.state.Digest = ""
		w.complain(ctx, "The comments could not be read, and will be at the next scan", err)
		return retry, nil
	}
	if err := w.record(d); err != nil {
		return 0, err
	}
	waiting := w.waiting()
	if slices.ContainsFunc(waiting, func(thread string) bool { return !w.state.Threads[thread].Task.Confirmed }) {
		w.sleep(ctx, min(dwell, w.Coalesce)) // Each turn reads its thread again.
	}
	next, failed := poll, false
	for _, thread := range waiting {
		wait, err := w.takeTurn(ctx, armed, thread)
		if ctx.Err() != nil {
			return 0, w.state.save()
		} else if err != nil {
			w.complain(ctx, "An answer is put off", err)
			wait, failed = retry, true
		}
		next = min(next, cmp.Or(wait, poll))
	}
	if !failed {
		w.trouble = ""
	}
	if len(waiting) == 0 {
		return next, nil
	}
	return next, w.state.save()
}

// complain tells of a failure, but not of the same one again.
func (w *Watch) complain(ctx context.Context, what string, err error) {
	if ctx.Err() == nil && w.trouble != what {
		w.trouble = what
		w.notify("%s: %v", what, err)
	}
}

// read returns all of the threads, or an error. It never guesses.
func (w *Watch) read(ctx context.Context) (published.Discussion, error) {
	ctx, cancel := context.WithTimeout(ctx, readTime)
	defer cancel()
	d, err := w.Client.Discussion(ctx, w.Artifact)
	if err != nil {
		return d, err
	}
	comments := 0
	for _, t := range d.Threads {
		if comments += len(t.Comments); t.ID == "" || len(t.Comments) == 0 {
			return d, errors.New("a thread came without its id or its comments")
		}
	}
	switch {
	case d.Artifact.ID != w.Artifact || comments != d.Artifact.Comments:
		return d, errors.New("the server's answer is incomplete")
	case d.Artifact.Revision < w.state.HighWater:
		return d, fmt.Errorf("they are older than those seen before. If the server was restored from a backup, remove %s and start again", w.state.path)
	}
	return d, nil
}

// record takes note of all that has changed. The first time, that is all it does.
func (w *Watch) record(d published.Discussion) error {
	s, sum := w.state, sha256.New()
	if err := json.NewEncoder(sum).Encode(d.Threads); err != nil {
		return err
	}
	digest := fmt.Sprintf("%x", sum.Sum(nil))
	defer w.greet(d.Artifact, !s.Baseline)
	if digest == s.Digest {
		return nil
	}
	for _, t := range d.Threads {
		w.recordThread(t)
	}
	s.Baseline, s.HighWater, s.Digest = true, d.Artifact.Revision, digest
	return s.save()
}

// greet says once that the watch is under way. From then on, a kill loses nothing.
func (w *Watch) greet(a published.Artifact, first bool) {
	if w.greeted {
		return
	}
	w.greeted = true
	w.notify("Watching %q, version %d.", a.Name, a.Newest.Number)
	if first && a.Waiting > 0 {
		w.notify("Threads that were handed over before this watch began: %d. It answers those only if they are handed over again.", a.Waiting)
	}
}

func (w *Watch) recordThread(t published.Thread) {
	known := w.state.Threads[t.ID]
	if known == nil {
		known = new(threadState)
		w.state.Threads[t.ID] = known
	}
	for i, c := range t.Comments {
		isNew, h := i >= known.Seen, c.HandOver
		if isNew && !c.Author.Agent && known.Looping {
			known.Looping, known.Replies = false, nil
		}
		handed := h != nil && known.Handed[c.ID].ID != h.ID
		if handed {
			if known.Handed == nil {
				known.Handed = map[string]handOver{}
			}
			known.Handed[c.ID] = handOver{h.ID, h.At}
		}
		switch {
		case !w.state.Baseline || slices.Contains(known.Own, c.ID):
		case handed && h.State.Waits():
			known.Task = &task{handOver: known.Handed[c.ID], Comment: c.ID}
			w.notify("%s: %s handed over %s", t.ID, h.By, gist(c.Text))
		case isNew && !c.Author.Agent:
			w.notify("%s: %s wrote %s", t.ID, c.Author.Name, gist(c.Text))
		}
	}
	known.Seen = len(t.Comments)
}

func gist(text string) string { return fmt.Sprintf("%.120q", strings.Join(strings.Fields(text), " ")) }

// waiting lists the threads that have a task, the oldest hand-over first.
func (w *Watch) waiting() []string {
	all := w.state.Threads
	threads := slices.DeleteFunc(slices.Collect(maps.Keys(all)), func(id string) bool { return all[id].Task == nil })
	slices.SortFunc(threads, func(a, b string) int { return cmp.Or(all[a].Task.At.Compare(all[b].Task.At), strings.Compare(a, b)) })
	return threads
}
