package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"

	"github.com/cordon-run/cordon/cmd/internal/model"
)

type object = map[string]any

// stops are Anthropic's and OpenAI's words.
var stops = map[model.Stop][2]string{
	model.Done: {"end_turn", "stop"}, model.ForTools: {"tool_use", "tool_calls"}, model.Paused: {"pause_turn", "stop"},
	model.CutShort: {"max_tokens", "length"}, model.Withholds: {"refusal", "content_filter"},
}

func (r Reply) write(w http.ResponseWriter, to Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Retry-After-Ms", "1")
	maps.Copy(w.Header(), r.Header)
	w.WriteHeader(cmp.Or(r.Status, http.StatusOK))
	if r.Stop == "" && len(r.Calls) > 0 {
		r.Stop = model.ForTools
	}
	stop := stops[cmp.Or(r.Stop, model.Done)]
	var body object
	switch {
	case r.Raw != "":
		_, _ = io.WriteString(w, r.Raw) // A client that has gone cannot be told.
		return
	case r.Status != 0:
		body = object{"type": "error", "error": object{"type": "api_error", "message": r.Text}}
	case to.API == model.Anthropic:
		body = r.message(stop[0], len(to.Results))
	default:
		body = r.completion(stop[1], len(to.Results))
	}
	_ = json.NewEncoder(w).Encode(body)
}

func (r Reply) message(stop string, earlier int) object {
	blocks := []object{}
	if r.Text != "" {
		blocks = append(blocks, object{"type": "text", "text": r.Text})
	}
	for i, c := range r.Calls {
		blocks = append(blocks, object{"type": "tool_use", "id": fmt.Sprint("toolu_", earlier+i), "name": c.Name, "input": json.RawMessage(c.Input)})
	}
	return object{
		"id": "msg_1", "type": "message", "role": "assistant", "model": "scripted", "content": blocks, "stop_reason": stop, "stop_sequence": nil,
		"usage": object{"input_tokens": inputTokens, "output_tokens": outputTokens},
	}
}

func (r Reply) completion(stop string, earlier int) object {
	message := object{"role": "assistant", "content": r.Text, "refusal": nil}
	var calls []object
	for i, c := range r.Calls {
		calls = append(calls, object{"id": fmt.Sprint("call_", earlier+i), "type": "function", "function": object{"name": c.Name, "arguments": c.Input}})
		message["tool_calls"] = calls
	}
	return object{
		"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "scripted",
		"choices": []object{{"index": 0, "message": message, "finish_reason": stop}},
		"usage":   object{"prompt_tokens": inputTokens, "completion_tokens": outputTokens, "total_tokens": inputTokens + outputTokens},
	}
}
