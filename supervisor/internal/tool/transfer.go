package tool

import (
	"encoding/json"
	"errors"
)

// A Transfer is an upload or a download, as hooks see it. Its bytes are not part of it.
type Transfer struct {
	Path       string `json:"file_path"`
	Upload     bool   `json:"upload,omitempty"`
	Executable bool   `json:"executable,omitempty"`
	Download   bool   `json:"download,omitempty"`
}

// JSON is the input of a Write or a Read, with the fields that set a transfer apart.
func (t Transfer) JSON() json.RawMessage {
	input := struct {
		Transfer
		Content *string `json:"content,omitempty"`
	}{Transfer: t}
	if t.Upload {
		input.Content = new(string)
	}
	return encode(input)
}

// ParseTransfer reads what JSON writes.
func ParseTransfer(input json.RawMessage) (t Transfer, err error) {
	err = decode("a transfer", input,
		filePath(&t.Path),
		optional("upload", boolean(&t.Upload)),
		optional("executable", boolean(&t.Executable)),
		optional("download", boolean(&t.Download)),
		optional("content", longText(new(string), func(s string) error {
			if s != "" {
				return errors.New("of an upload cannot be replaced")
			}
			return nil
		})),
	)
	return t, err
}

// encode is for values that always do.
func encode[T any](v T) json.RawMessage {
	data, _ := json.Marshal(v)
	return data
}

// A Manage is a call on names and attributes, as hooks see it.
type Manage struct {
	Action string `json:"action"`
	Path   string `json:"file_path"`
	To     string `json:"to,omitempty"`
}

// JSON is the input of a Glob or a Write.
func (m Manage) JSON() json.RawMessage { return encode(m) }

// ParseManage reads what JSON writes.
func ParseManage(input json.RawMessage) (m Manage, err error) {
	err = decode("a call on files", input, filePath(&m.Path), optional("action", text(&m.Action)), optional("to", text(&m.To)))
	return m, err
}
