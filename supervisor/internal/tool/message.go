package tool

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"
)

// MessageTool is also known by MessageAlias.
const (
	MessageTool  = "SendUserMessage"
	MessageAlias = "Brief"
)

const (
	maxMessage     = 256 << 10
	maxAttachments = 100
)

// A Message is for the user.
type Message struct {
	Text, Status string
	Attachments  []Attachment
}

// An Attachment is a Path in the sandbox or, with a UUID, what the model says of a file that was uploaded.
type Attachment struct {
	Path            string
	UUID, MediaType string
	Size            int64
	IsImage         bool
}

func (Message) isInput() {}

// Paths lists the files that are to be read.
func (m Message) Paths() (paths []string) {
	for _, a := range m.Attachments {
		if a.UUID == "" {
			paths = append(paths, a.Path)
		}
	}
	return paths
}

func parseMessage(decode decoder) (Input, error) {
	in := Message{Status: "normal"}
	err := decode(
		required("message", longText(&in.Text, atMost(maxMessage))),
		optional("status", text(&in.Status, oneOf("normal", "proactive"))),
		optional("attachments", each(maxAttachments, "paths", func(raw []byte) error {
			a, err := parseAttachment(raw)
			in.Attachments = append(in.Attachments, a)
			return err
		})),
	)
	if err == nil && strings.TrimSpace(in.Text) == "" && len(in.Attachments) == 0 {
		err = errors.New("input.message is empty, and there are no attachments")
	}
	if err != nil {
		return nil, fmt.Errorf("%w. Nothing was sent", err)
	}
	return in, nil
}

func parseAttachment(raw []byte) (a Attachment, err error) {
	if raw[0] != '{' {
		err = text(&a.Path, notEmpty, noNUL, localPath)(raw)
		return a, err
	}
	if err = decodeAt("its", "an uploaded file", raw,
		required("file_uuid", text(&a.UUID, notEmpty, atMost(256))),
		required("file_name", text(&a.Path, notEmpty)),
		required("size", count(&a.Size, "bytes")),
		required("is_image", boolean(&a.IsImage)),
		optional("media_type", text(&a.MediaType, atMost(256))),
	); err != nil {
		return a, errors.New("is not valid: " + strings.Replace(err.Error(), "its.", "", 1))
	}
	return a, nil
}

// localPath refuses the names that would have a viewer's machine reach another.
func localPath(name string) error {
	scheme, _, isURL := strings.Cut(name, "://")
	switch clean := path.Clean(name); {
	case !utf8.ValidString(name):
		return errors.New("is not valid UTF-8")
	case isURL && !strings.Contains(scheme, "/"):
		return fmt.Errorf("is a URL, %.200q, and not a file; save the file in the workspace, or put the link in the message", name)
	case len(name) > 1 && strings.Trim(name[:2], `\/`) == "", clean == "/net", strings.HasPrefix(clean, "/net/"):
		return fmt.Errorf("is a network path, %.200q; copy the file into the workspace", name)
	}
	return nil
}

// UploadInput is a SendFile as hooks and approvers see it.
type UploadInput struct {
	Path     string `json:"file_path"`
	Size     int64  `json:"size"`
	Artifact string `json:"artifact"`
	Endpoint string `json:"endpoint"`
}

// JSON encodes it.
func (u UploadInput) JSON() json.RawMessage { return encode(u) }

func describeMessage() Description {
	status := str("status", "normal answers what the user said. proactive is for what they did not ask for, and may notify them.")
	status.Enum = []string{"normal", "proactive"}
	uploaded := object(str("file_uuid", "").needed(), str("file_name", "").needed(), whole("size", "").needed(), flag("is_image", "").needed(), str("media_type", ""))
	return Description{MessageTool, "Deliver a message and files to the user, who reads them in Cordon's console. Use it to hand over a report, an image or any other file. " +
		"If you have been told that brief mode is on, it is all that the user reads; otherwise answer in plain text as usual too.", object(
		str("message", "The message, in Markdown. It may be empty when you only send files again.").needed(), status,
		property{
			name: "attachments", Type: "array", Description: "Paths of files, absolute or relative to the current folder; or files that were already uploaded.",
			Items: &property{AnyOf: []json.RawMessage{json.RawMessage(`{"type":"string"}`), uploaded}},
		},
	), false}
}
