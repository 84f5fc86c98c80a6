package watch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/cordon-run/cordon/cmd/internal/model"
	"github.com/cordon-run/cordon/supervisor/api"
)

// threadRoom is how many bytes of a thread a model is shown.
const threadRoom = 48 << 10

// ask counts the answer's tokens.
func (t *turn) ask(ctx context.Context, r model.Request) (model.Answer, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer t.Clock.AfterFunc(t.ModelTimeout, func() { cancel(fmt.Errorf("the model gave no answer within %v", t.ModelTimeout)) }).Stop()
	a, err := t.Model.Ask(ctx, r)
	for _, count := range []*tokens{&t.used, &t.total} {
		count.in, count.out = count.in+max(a.InputTokens, 0), count.out+max(a.OutputTokens, 0)
	}
	return a, err
}

// whole returns the text of an answer that the model has finished.
func whole(a model.Answer) (string, error) {
	switch a.Stop {
	case model.Done:
		text := strings.TrimSpace(a.Text)
		if _, after, thinks := strings.Cut(text, "</think>"); thinks && strings.HasPrefix(text, "<think>") { // As some local servers leave it.
			text = strings.TrimSpace(after)
		}
		return text, nil
	case model.CutShort:
		return "", errors.New("the model's answer was cut off at its limit")
	case model.Withholds:
		return "", errors.New("the model declined to answer")
	}
	return "", fmt.Errorf("the model stopped with %.60q", a.Stop)
}

// askJSON wants one object, which may be in a Markdown fence, with no words around it and no other fields.
func askJSON[T any](ctx context.Context, t *turn, r model.Request) (value T, err error) {
	a, err := t.ask(ctx, r)
	if err != nil {
		return value, err
	}
	text, err := whole(a)
	if err != nil {
		return value, err
	}
	if inner, fenced := strings.CutPrefix(text, "```"); fenced {
		text = strings.TrimSuffix(strings.TrimPrefix(inner, "json"), "```")
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if !json.Valid([]byte(text)) || decoder.Decode(&value) != nil {
		return *new(T), fmt.Errorf("the model's answer is not the JSON that was asked for: %.200q", a.Text)
	}
	return value, nil
}

// A modelError is the model's failure, which trying the turn again is not for.
type modelError struct{ error }

// passes reports an error that ends the turn, and is no reason for an explaining
// reply: a halt, the watch's end, or a server that is away for now.
func passes(ctx context.Context, err error) bool {
	if _, models := errors.AsType[*modelError](err); err == nil || models || lasts(err) {
		return err != nil && ctx.Err() != nil
	}
	p, refused := errors.AsType[*api.Problem](err)
	return !refused || p.Code == api.Busy || p.Code == api.Stopping || p.Code == ""
}
