package published

import "time"

// A Discussion is an artifact with all its threads, as they were at one moment.
type Discussion struct {
	Artifact Artifact `json:"artifact"`
	// Threads are oldest first.
	Threads []Thread `json:"threads"`
}

// A Thread is a comment and those that follow it.
type Thread struct {
	ID string `json:"id"`
	// Resolved is nil while it is open.
	Resolved *Resolution `json:"resolved,omitempty"`
	// Comments are oldest first. There is at least one.
	Comments []Comment `json:"comments"`
}

// Waiting returns the comment whose hand-over waits for an answer, or nil. A thread has at most one.
func (t Thread) Waiting() *Comment {
	for i, c := range t.Comments {
		if c.HandOver != nil && c.HandOver.State.Waits() {
			return &t.Comments[i]
		}
	}
	return nil
}

// A Resolution says who closed a thread.
type Resolution struct {
	By Author    `json:"by"`
	At time.Time `json:"at"`
}

// A Comment never changes, but for its HandOver. Its Text is untrusted.
type Comment struct {
	ID        string    `json:"id"`
	Thread    string    `json:"thread"`
	Author    Author    `json:"author"`
	Text      string    `json:"text"`
	CreatedAt time.Time `json:"created_at"`
	// Version is the one that was newest when it was written.
	Version int `json:"version"`
	// HandOver is its latest, if it has been handed to the agent.
	HandOver *HandOver `json:"hand_over,omitempty"`
	// Answers is the hand-over that an agent's comment is for.
	Answers string `json:"answers,omitempty"`
	// Acknowledgment says that the full reply is to follow.
	Acknowledgment bool `json:"acknowledgment,omitempty"`
}

// A HandOver is a person's request that the agent see to a comment. Each time has a new ID.
type HandOver struct {
	ID    string    `json:"id"`
	By    string    `json:"by"`
	At    time.Time `json:"at"`
	State State     `json:"state" enum:"open,acknowledged,answered,withdrawn,superseded"`
	// Claim is the token's name and the Answer's key, with a slash between, of
	// the agent that first wrote for it. No other can then.
	Claim string `json:"claim,omitempty"`
	// Acknowledgment and Reply are the ids of the comments that answer it.
	// One that was answered by resolving its thread has no Reply.
	Acknowledgment string `json:"acknowledgment,omitempty"`
	Reply          string `json:"reply,omitempty"`
	// Version is the one that was published for it.
	Version int `json:"version,omitempty"`
}

// A State is how far a hand-over has come.
type State string

const (
	// Open hand-overs have had no word from an agent.
	Open State = "open"
	// Acknowledged ones wait for the full reply.
	Acknowledged State = "acknowledged"
	// Answered ones have it, or an agent has resolved their thread.
	Answered State = "answered"
	// Withdrawn ones were taken back, or a person has resolved their thread.
	Withdrawn State = "withdrawn"
	// Superseded ones gave way to a later one in their thread.
	Superseded State = "superseded"
)

// Waits reports whether an answer is still wanted.
func (s State) Waits() bool { return s == Open || s == Acknowledged }

// A NewComment starts a thread, or adds to one.
type NewComment struct {
	Text    string `json:"text" doc:"Up to 16 KiB."`
	Thread  string `json:"thread,omitempty" maxLength:"64" doc:"Without it, a thread is started."`
	ToAgent bool   `json:"to_agent,omitempty" doc:"Hands it over at once."`
}

// A Step is a line of a comment's trace: what a gate or a stage of a watch decided.
type Step struct {
	Stage        string `json:"stage" minLength:"1" maxLength:"64" doc:"The gate or the stage."`
	Outcome      string `json:"outcome" minLength:"1" maxLength:"64" doc:"What it decided, in a word or two."`
	Reason       string `json:"reason,omitempty" maxLength:"500" doc:"Why, in words that any collaborator may read."`
	Detail       string `json:"detail,omitempty" maxLength:"2000" doc:"What the policy or the model said. Commenters are not shown it."`
	HandOver     string `json:"hand_over,omitempty" maxLength:"64"`
	Model        string `json:"model,omitempty" maxLength:"256"`
	InputTokens  int64  `json:"input_tokens,omitempty" minimum:"0"`
	OutputTokens int64  `json:"output_tokens,omitempty" minimum:"0"`
	// By and At are set by the server.
	By string    `json:"by,omitempty"`
	At time.Time `json:"at,omitzero"`
}
