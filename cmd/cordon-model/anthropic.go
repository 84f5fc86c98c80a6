package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/cordon-run/cordon/cmd/internal/model"
)

var anthropicStops = map[anthropic.StopReason]model.Stop{
	anthropic.StopReasonEndTurn: model.Done, anthropic.StopReasonStopSequence: model.Done, anthropic.StopReasonToolUse: model.ForTools,
	anthropic.StopReasonPauseTurn: model.Paused, anthropic.StopReasonRefusal: model.Withholds,
	anthropic.StopReasonMaxTokens: model.CutShort, anthropic.StopReasonModelContextWindowExceeded: model.CutShort,
}

func askAnthropic(ctx context.Context, c call) (a model.Answer, err error) {
	options := []option.RequestOption{option.WithBaseURL(c.Endpoint.URL), option.WithHTTPClient(client), option.WithMaxRetries(retries)}
	if key := c.Endpoint.Key(); key != "" {
		// The SDK sends it as a bearer token, and some compatible servers know only the older header.
		options = append(options, option.WithAPIKey(key), option.WithHeader("X-Api-Key", key))
	}
	// A service alone reads no settings or credentials of its own accord.
	messages := anthropic.NewMessageService(options...)
	m, err := messages.New(ctx, anthropicParams(c))
	if refused, ok := errors.AsType[*anthropic.Error](err); ok {
		return a, &statusError{refused.StatusCode, cmp.Or(refused.Message, refused.RawJSON())}
	} else if err != nil {
		return a, err
	} else if m == nil || m.StopReason == "" {
		return a, errors.New("the server's answer is no message of Anthropic's API; check --model-api and --model-url")
	}
	a.Stop = cmp.Or(anthropicStops[m.StopReason], model.Stop(m.StopReason))
	a.InputTokens, a.OutputTokens = m.Usage.InputTokens+m.Usage.CacheCreationInputTokens+m.Usage.CacheReadInputTokens, m.Usage.OutputTokens
	for _, block := range m.Content {
		switch block.Type {
		case "text":
			a.Text += block.Text
		case "tool_use":
			a.Calls = append(a.Calls, model.Call{ID: block.ID, Name: block.Name, Input: string(block.Input)})
		}
	}
	a.Said, err = json.Marshal(m.ToParam())
	return a, err
}

func anthropicParams(c call) anthropic.MessageNewParams {
	p := anthropic.MessageNewParams{Model: c.Endpoint.Name, MaxTokens: c.MaxTokens, System: []anthropic.TextBlockParam{{Text: c.System}}}
	for _, m := range c.Messages {
		var blocks []anthropic.ContentBlockParamUnion
		for _, r := range m.Results {
			blocks = append(blocks, anthropic.NewToolResultBlock(r.ID, r.Text, r.Failed))
		}
		if m.Text != "" {
			blocks = append(blocks, anthropic.NewTextBlock(m.Text))
		}
		if m.Said != nil {
			p.Messages = append(p.Messages, param.Override[anthropic.MessageParam](m.Said))
		} else {
			p.Messages = append(p.Messages, anthropic.NewUserMessage(blocks...))
		}
	}
	for _, t := range c.Tools {
		p.Tools = append(p.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name: t.Name, Description: anthropic.String(t.Description), InputSchema: param.Override[anthropic.ToolInputSchemaParam](t.Schema),
		}})
	}
	if c.NoThinking {
		p.Thinking.OfDisabled = new(anthropic.NewThinkingConfigDisabledParam())
	}
	if c.Schema != nil {
		p.OutputConfig.Format = param.Override[anthropic.JSONOutputFormatParam](json.RawMessage(`{"type":"json_schema","schema":` + string(c.Schema) + `}`))
	}
	return p
}
