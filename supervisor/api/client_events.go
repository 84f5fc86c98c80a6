package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"strconv"
)

// Events yields what happens to the sessions that the token may see, from after the
// Seq after or, if that is negative, from now. It ends with an error, or when the server stops.
func (c *Client) Events(ctx context.Context, after int64) iter.Seq2[Event, error] {
	return c.events(ctx, at(http.MethodGet, "events").where("after", strconv.FormatInt(max(after, -1), 10)))
}

// PublishedEvents is Events for one published artifact, from now. The first has the Type
// "published.following", and says that all later changes will come.
func (c *Client) PublishedEvents(ctx context.Context, id string) iter.Seq2[Event, error] {
	return c.events(ctx, at(http.MethodGet, "published", id, "events"))
}

func (c *Client) events(ctx context.Context, r request) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for sent, err := range c.stream(ctx, r) {
			var event Event
			if err == nil {
				err = json.Unmarshal(sent.data, &event)
			}
			if !yield(event, err) || err != nil {
				return
			}
		}
	}
}

type sentEvent struct {
	name string
	data []byte
}

// stream reads server-sent events, whose data Cordon keeps on one line.
func (c *Client) stream(ctx context.Context, r request) iter.Seq2[sentEvent, error] {
	r.header = http.Header{"Accept": {"text/event-stream"}}
	return func(yield func(sentEvent, error) bool) {
		resp, err := c.send(ctx, r)
		if err != nil {
			yield(sentEvent{}, err)
			return
		}
		defer resp.Body.Close()
		lines := bufio.NewReader(resp.Body)
		for event := (sentEvent{}); ; {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(sentEvent{}, err)
				}
				return
			}
			switch field, value, _ := bytes.Cut(bytes.TrimRight(line, "\r\n"), []byte(": ")); string(field) {
			case "event":
				event.name = string(value)
			case "data":
				if event.data = value; event.name == "problem" {
					problem := new(Problem)
					yield(sentEvent{}, errors.Join(json.Unmarshal(value, problem), problem))
					return
				}
				if !yield(event, nil) {
					return
				}
				event = sentEvent{}
			}
		}
	}
}
