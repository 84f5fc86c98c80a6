package supervisor

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/cordon-run/cordon/supervisor/internal/tool"
)

// A Tool describes one kind of call to a model.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// InputSchema is the JSON Schema of an object.
	InputSchema json.RawMessage `json:"input_schema"`
	// ReadOnly says that the tool changes no file, and starts or steers no process.
	ReadOnly bool `json:"read_only"`
}

// Tools lists the built-in tools.
func Tools() (list []Tool) {
	for _, d := range tool.Describe() {
		list = append(list, Tool(d))
	}
	return list
}

// Tools lists the built-in tools, and then those that the session's policy declares.
// SendUserMessage is left out if the policy denies it, and Artifact if there is no Shelf.
func (s *Session) Tools() []Tool {
	_, _ = s.currentPolicy(context.Background()) // The last good one stays, and the next call tells.
	list := slices.DeleteFunc(Tools(), func(t Tool) bool {
		return t.Name == tool.MessageTool && !offersMessages(s.layers.Last().Classifier) || t.Name == tool.ArtifactTool && s.options.Shelf == nil
	})
	for _, t := range s.layers.Last().Wasm.Tools {
		list = append(list, Tool{Name: t.Name, Description: t.Description, InputSchema: tool.ObjectSchema(t.Schema)})
	}
	return list
}
