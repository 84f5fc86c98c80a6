package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"

	"github.com/cordon-run/cordon/cmd/internal/model"
)

var openAIStops = map[string]model.Stop{"stop": model.Done, "tool_calls": model.ForTools, "length": model.CutShort, "content_filter": model.Withholds}

func askOpenAI(ctx context.Context, c call) (a model.Answer, err error) {
	options := []option.RequestOption{option.WithBaseURL(c.Endpoint.URL), option.WithHTTPClient(client), option.WithMaxRetries(retries)}
	if key := c.Endpoint.Key(); key != "" {
		options = append(options, option.WithAPIKey(key))
	}
	completions := openai.NewChatCompletionService(options...)
	done, err := completions.New(ctx, openAIParams(c))
	if refused, ok := errors.AsType[*openai.Error](err); ok {
		body, _ := io.ReadAll(refused.Response.Body) // Other servers' errors have other shapes, or none.
		return a, &statusError{refused.StatusCode, cmp.Or(refused.Message, string(body))}
	} else if err != nil {
		return a, err
	} else if done == nil || len(done.Choices) == 0 {
		return a, errors.New("the server's answer is no chat completion; check --model-api and --model-url")
	}
	m, finish := done.Choices[0].Message, done.Choices[0].FinishReason
	a = model.Answer{Text: m.Content, Stop: cmp.Or(openAIStops[finish], model.Stop(finish)), InputTokens: done.Usage.PromptTokens, OutputTokens: done.Usage.CompletionTokens}
	for _, use := range m.ToolCalls {
		a.Calls = append(a.Calls, model.Call{ID: use.ID, Name: use.Function.Name, Input: use.Function.Arguments})
	}
	if m.Refusal != "" {
		a.Stop = model.Withholds
	} else if a.Stop == model.Done && len(a.Calls) > 0 { // As some servers have it.
		a.Stop = model.ForTools
	}
	a.Said, err = json.Marshal(m.ToParam())
	return a, err
}

func openAIParams(c call) openai.ChatCompletionNewParams {
	p := openai.ChatCompletionNewParams{Model: c.Endpoint.Name, Messages: []openai.ChatCompletionMessageParamUnion{openai.SystemMessage(c.System)}}
	if c.newLimit {
		p.MaxCompletionTokens = openai.Int(c.MaxTokens)
	} else {
		p.MaxTokens = openai.Int(c.MaxTokens)
	}
	for _, m := range c.Messages {
		for _, r := range m.Results {
			p.Messages = append(p.Messages, openai.ToolMessage(r.Text, r.ID))
		}
		if m.Text != "" {
			p.Messages = append(p.Messages, openai.UserMessage(m.Text))
		}
		if m.Said != nil {
			p.Messages = append(p.Messages, param.Override[openai.ChatCompletionMessageParamUnion](m.Said))
		}
	}
	for _, t := range c.Tools {
		function := openai.FunctionDefinitionParam{Name: t.Name, Description: openai.String(t.Description)}
		function.SetExtraFields(map[string]any{"parameters": t.Schema})
		p.Tools = append(p.Tools, openai.ChatCompletionFunctionTool(function))
	}
	if c.NoThinking {
		p.ReasoningEffort = openai.ReasoningEffortNone
	}
	if c.Schema != nil {
		p.ResponseFormat.OfJSONSchema = &openai.ResponseFormatJSONSchemaParam{
			JSONSchema: openai.ResponseFormatJSONSchemaJSONSchemaParam{Name: "answer", Strict: openai.Bool(true), Schema: c.Schema},
		}
	}
	return p
}
