package api

import (
	"encoding/json"
	"time"

	"github.com/cordon-run/cordon/supervisor"
)

// A View picks entries of a transcript. What one hides is still stored.
type View string

const (
	// BriefView has only the messages.
	BriefView View = "brief"
	// OrdinaryView has all but Cordon's own notices.
	OrdinaryView View = "ordinary"
	// TranscriptView has all.
	TranscriptView View = "transcript"
)

// An EntryKind says what an Entry is.
type EntryKind string

const (
	// UserEntry is what the user said. The agent's loop posts it.
	UserEntry EntryKind = "user"
	// TextEntry is the model's plain text, which the loop posts too.
	TextEntry EntryKind = "text"
	// CallEntry is a call with its result.
	CallEntry EntryKind = "call"
	// MessageEntry is a call that delivered a message.
	MessageEntry EntryKind = "message"
	// NoticeEntry is Cordon's: brief mode changed, or a turn ended.
	NoticeEntry EntryKind = "notice"
)

// An Entry is one step of a session's transcript.
type Entry struct {
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	Kind EntryKind `json:"kind"`
	// Text is empty for a call or a message.
	Text string     `json:"text,omitempty"`
	Call *EntryCall `json:"call,omitempty"`
	// Delivery is a message as it stands, after any attachments were sent again.
	Delivery *supervisor.Delivery `json:"delivery,omitempty"`
	// Keep marks what a loop should keep when it compacts its context.
	Keep bool `json:"keep,omitempty"`
	// Shown says that the session's main view at the time had it: in brief mode, only messages.
	Shown bool `json:"shown"`
	// Seen lists who has opened a message or its files.
	Seen []Seen `json:"seen,omitempty"`
}

// An EntryCall is a call as the transcript has it.
type EntryCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Input has its long texts cut, each with a mark.
	Input  json.RawMessage   `json:"input,omitempty"`
	State  CallState         `json:"state"`
	Status supervisor.Status `json:"status,omitempty"`
	// Result is nil while it runs, if it is over 1 MiB, and once the session no longer keeps it.
	Result *supervisor.Result `json:"result,omitempty"`
}

// Seen is a person's first opening of a message or of one of its files.
type Seen struct {
	// By is a token's name.
	By string    `json:"by"`
	At time.Time `json:"at"`
	// Attachment counts from 1. Zero is the message itself.
	Attachment int `json:"attachment,omitempty"`
}

// A Transcript is one page of a view, oldest first.
type Transcript struct {
	Entries []Entry `json:"entries"`
	// Earlier and Later say that the view has entries before and after these.
	Earlier bool `json:"earlier"`
	Later   bool `json:"later"`
	// Hidden counts the entries of the whole transcript that the view leaves out.
	Hidden int64 `json:"hidden"`
}

// A TranscriptQuery picks part of a transcript: the entries after one Seq, or before one, or by default the newest.
type TranscriptQuery struct {
	// View is by default TranscriptView.
	View View
	// After may point to zero, for the oldest.
	After  *int64
	Before int64
	// Limit is by default 50, and at most 500. A page of large entries has fewer.
	Limit int
}

// NewEntry is text that an agent's loop posts.
type NewEntry struct {
	// Kind is TextEntry, the default, or UserEntry, which begins a turn.
	Kind EntryKind `json:"kind,omitempty" enum:"text,user"`
	Text string    `json:"text" minLength:"1"`
}

// SeenRequest says what a person has opened.
type SeenRequest struct {
	// Attachment counts from 1. Zero is the message itself.
	Attachment int `json:"attachment,omitempty" minimum:"0"`
}

// BriefSwitch turns brief mode on or off.
type BriefSwitch struct {
	On bool `json:"on"`
	// Source is recorded: api, the default, or console.
	Source string `json:"source,omitempty" enum:"api,console"`
}

// A Reminder is for the model, if Text is not empty.
type Reminder struct {
	Text string `json:"reminder,omitempty"`
}

// A ReceivedFile was uploaded to this server by another.
type ReceivedFile struct {
	FileUUID  string `json:"file_uuid"`
	FileName  string `json:"file_name"`
	Size      int64  `json:"size"`
	MediaType string `json:"media_type"`
	// From is the name of the token that sent it.
	From       string    `json:"from"`
	ReceivedAt time.Time `json:"received_at"`
}
