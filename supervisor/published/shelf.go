package published

// A Shelf is where a session's Artifact tool reads and writes. All that it writes
// is an agent's. A version of zero is the newest. What the caller can mend is a *Refusal.
type Shelf interface {
	List() ([]Artifact, error)
	Content(id string, version int) (Artifact, Version, []byte, error)
	// Diff is a unified one. A from of zero is the version before to.
	Diff(id string, from, to int) (string, error)
	// Threads returns one or, with no thread, all.
	Threads(id, thread string) ([]Thread, error)
	// Publish makes a new artifact if id is empty.
	Publish(id string, d Draft, a Answer) (Artifact, error)
	// Reply starts a thread if none is named.
	Reply(id, thread, text string, a Answer) (Comment, error)
	Resolve(id, thread string, a Answer) error
}

// An Answer ties an agent's write to a hand-over, so that each is answered once.
type Answer struct {
	// HandOver must still wait. A reply or a resolve that names none is for the one that waits in its thread.
	HandOver string `json:"hand_over,omitempty"`
	// Key tells apart the agents that share a token. By default it is the session's id.
	Key string `json:"key,omitempty"`
	// Acknowledgment says of a reply that the full one will follow.
	Acknowledgment bool `json:"acknowledgment,omitempty"`
}

// An Outcome is what a call of the Artifact tool did, for a program to read.
type Outcome struct {
	// Artifact is set by read, save and publish, and Comment by reply.
	Artifact *Artifact `json:"artifact,omitempty"`
	Comment  *Comment  `json:"comment,omitempty"`
	Refused  Reason    `json:"refused,omitempty"`
}

// A Reason says why something was refused. More may be added.
type Reason string

const (
	// Missing is for an artifact, a version, a thread or a comment that is not there.
	Missing Reason = "not_found"
	// Invalid is for what will never do as it is.
	Invalid Reason = "invalid"
	// TooLarge is for content past MaxContent, and a comment past MaxComment.
	TooLarge Reason = "too_large"
	// Full is for an artifact, a thread or an agent's share that takes no more.
	Full Reason = "full"
	// Duplicate is for a second answer, and for a hand-over that another agent has claimed.
	Duplicate Reason = "duplicate"
	// TakenBack is for a hand-over that was withdrawn.
	TakenBack Reason = "withdrawn"
	// SummonedAnew is for one that has given way to a later one.
	SummonedAnew Reason = "superseded"
	// Stale is for a Base that is no longer the newest.
	Stale Reason = "stale"
	// Unchanged is for content that is the newest version's.
	Unchanged Reason = "unchanged"
	// NotEditable is for an agent's version of an artifact that takes none.
	NotEditable Reason = "not_editable"
)

// A Refusal is an error that is no fault of the store's.
type Refusal struct {
	Reason  Reason
	Message string
}

func (r *Refusal) Error() string { return r.Message }
