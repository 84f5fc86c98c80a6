// Package published has the types of published artifacts: files that outlive
// any session, with versions and with threads of comments.
package published

import "time"

// MaxContent is the size of one version, and MaxComment that of a comment's text, in bytes.
const (
	MaxContent = 8 << 20
	MaxComment = 16 << 10
)

// An Author is who wrote something.
type Author struct {
	// Name is the token's.
	Name string `json:"name"`
	// Agent is true for what came through the Artifact tool, and false for a person.
	Agent bool `json:"agent"`
}

// String says which of the two it is.
func (a Author) String() string {
	if a.Agent {
		return a.Name + " (agent)"
	}
	return a.Name + " (person)"
}

// An Artifact is a published file.
type Artifact struct {
	ID string `json:"id"`
	// Name is a file's name, without folders.
	Name string `json:"name"`
	// Owner is the agent's token that published it. An admin's has none.
	Owner string `json:"owner,omitempty"`
	// Editable says that agents may publish further versions.
	Editable  bool      `json:"editable"`
	CreatedAt time.Time `json:"created_at"`
	Newest    Version   `json:"newest"`
	// Comments counts those of all threads. Waiting counts the threads with a hand-over that has no answer yet.
	Comments    int `json:"comments"`
	OpenThreads int `json:"open_threads"`
	Waiting     int `json:"waiting"`
	// Revision grows with each change to a thread.
	Revision int64 `json:"revision"`
}

// A Version never changes.
type Version struct {
	// Number starts at 1.
	Number    int    `json:"number"`
	SHA256    string `json:"sha256"`
	Size      int64  `json:"size"`
	MediaType string `json:"media_type"`
	// Text says that the function Text can read the content.
	Text      bool      `json:"text"`
	Author    Author    `json:"author"`
	CreatedAt time.Time `json:"created_at"`
	Note      string    `json:"note,omitempty"`
	// Answers is the hand-over that it was made for.
	Answers string `json:"answers,omitempty"`
}

// A Draft is content to publish: a new artifact's first version, or a further one.
type Draft struct {
	Content []byte `json:"content" doc:"The file's bytes, up to 8 MiB."`
	Note    string `json:"note,omitempty" doc:"What has changed, in up to 500 characters."`

	Name     string `json:"name,omitempty" doc:"A new artifact's file name, which with its first bytes tells its type."`
	ReadOnly bool   `json:"read_only,omitempty" doc:"Keeps agents from publishing further versions of a new artifact."`

	Base int `json:"base,omitempty" minimum:"0" maximum:"1000000" doc:"The version that a further one was made from. It is refused unless that is still the newest."`
}

// A Change sets what it names.
type Change struct {
	Editable *bool `json:"editable,omitempty"`
}
