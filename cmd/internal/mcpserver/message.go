package mcpserver

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// maxMessage is that of a call on every front end.
const maxMessage = 16 << 20

const tooLong = "the message is larger than 16 MiB, the most that Cordon takes; write a larger file in parts"

var byteOrderMark = []byte("\uFEFF")

// decode returns at least one message, or an error.
func decode(data []byte) (messages []jsonrpc.Message, batch bool, _ *jsonrpc.Error) {
	var whole json.RawMessage
	if err := json.Unmarshal(data, &whole); err != nil { // This also bounds its depth.
		return nil, false, &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: "the message is not JSON: " + err.Error()}
	}
	parts := []json.RawMessage{whole}
	if batch = whole[0] == '['; batch {
		parts = nil
		_ = json.Unmarshal(whole, &parts) // It is an array.
	}
	err := errors.New("the batch is empty")
	for _, part := range parts {
		var message jsonrpc.Message
		if message, err = jsonrpc.DecodeMessage(part); err != nil {
			break
		}
		messages = append(messages, message)
	}
	if err != nil {
		return nil, false, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: fmt.Sprintf("the message is not JSON-RPC 2.0: %.300v", err)}
	}
	return messages, batch, nil
}

// A refusal answers what the SDK does not get to see. MCP allows it to have no id, but not the id null.
type refusal struct {
	Version string         `json:"jsonrpc"`
	ID      any            `json:"id,omitempty"`
	Error   *jsonrpc.Error `json:"error"`
}

func refusalOf(id jsonrpc.ID, err *jsonrpc.Error) refusal { return refusal{"2.0", id.Raw(), err} }

// An outline keeps the top level of a JSON object of any size, with what is nested
// left empty. It finds the id of a bad request, so that its client need not wait for ever.
type outline struct {
	text            []byte
	depth           int
	quoted, escaped bool
}

func outlineOf(data []byte) *outline {
	o := new(outline)
	o.add(data)
	return o
}

func (o *outline) add(data []byte) {
	for _, b := range data {
		top := o.depth <= 1
		switch {
		case o.escaped:
			o.escaped = false
		case o.quoted:
			o.escaped, o.quoted = b == '\\', b != '"'
		case b == '"':
			o.quoted = true
		case b == '{' || b == '[':
			o.depth++
		case b == '}' || b == ']':
			o.depth--
		}
		if (top || o.depth <= 1) && len(o.text) < 4<<10 {
			o.text = append(o.text, b)
		}
	}
}

// id is not valid if there is none, or if the message is an answer, whose id is one of ours.
func (o *outline) id() (id jsonrpc.ID) {
	decoder := json.NewDecoder(bytes.NewReader(o.text))
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return id
	}
	for decoder.More() {
		var value any
		key, err := decoder.Token()
		switch {
		case err != nil || decoder.Decode(&value) != nil:
			return id
		case key == "id":
			id, _ = jsonrpc.MakeID(value) // Then there is none.
		case key == "result" || key == "error":
			return jsonrpc.ID{}
		}
	}
	return id
}

// readLine returns one that is not blank, or only the outline of one that is too long.
func readLine(r *bufio.Reader) (line []byte, long *outline, err error) {
	for {
		part, err := r.ReadSlice('\n')
		if long != nil {
			long.add(part)
		} else if line = append(line, part...); len(line) > maxMessage+len("\r\n") {
			line, long = nil, outlineOf(line)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		line = bytes.TrimSpace(bytes.TrimPrefix(line, byteOrderMark))
		if (len(line) > 0 || long != nil) && (err == nil || errors.Is(err, io.EOF)) {
			return line, long, nil
		} else if err != nil {
			return nil, nil, err
		}
	}
}
