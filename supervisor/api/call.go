package api

import (
	"time"

	"github.com/cordon-run/cordon/supervisor"
)

// A CallState is how far a call has come.
type CallState string

// Interrupted calls were running when their server stopped.
const (
	Running     CallState = "running"
	Finished    CallState = "finished"
	Interrupted CallState = "interrupted"
	// Postponed calls needed approval. Only the transcript has them.
	Postponed CallState = "postponed"
)

// A CallRecord is what the server keeps of a call.
type CallRecord struct {
	// Seq is its place in the transcript, for paging.
	Seq       int64     `json:"seq"`
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	State     CallState `json:"state" enum:"running,finished,interrupted"`
	StartedAt time.Time `json:"started_at"`
	// Status is empty while it runs.
	Status supervisor.Status `json:"status,omitempty"`
	// Result is left out of lists, and of calls so old that it was dropped.
	Result *supervisor.Result `json:"result,omitempty"`
}

// Output is the data of the events "stdout" and "stderr" in a call's stream.
type Output struct {
	Text string `json:"text"`
}

// A NewJob asks for a command to run in the background.
type NewJob struct {
	ID        string `json:"id,omitempty" maxLength:"256" doc:"The call's id, which makes a retry safe."`
	Command   string `json:"command" minLength:"1"`
	Stdin     bool   `json:"stdin,omitempty" doc:"Keeps the job's input open."`
	TimeoutMS int64  `json:"timeout_ms,omitempty" minimum:"0"`
}

// A JobInput is text for a job's standard input.
type JobInput struct {
	ID    string `json:"id,omitempty" maxLength:"256" doc:"The call's id, which makes a retry safe."`
	Input string `json:"input,omitempty"`
	Close bool   `json:"close,omitempty" doc:"Ends the input after this."`
}

// An Exec is a command whose input and output go over a WebSocket, as bytes.
type Exec struct {
	// Args holds a program and its arguments. Without them, Script runs in bash.
	Args   []string `json:"args,omitempty"`
	Script string   `json:"script,omitempty"`
	// Stdin says that input follows.
	Stdin bool `json:"stdin,omitempty"`
	// Terminal runs it on one of this size, and with no timeout.
	Terminal *TerminalSize `json:"terminal,omitempty"`
	// WaitMS is how long it waits for an approval.
	WaitMS int64 `json:"wait_ms,omitempty"`
	// Output is by default two streams.
	Output OutputMode `json:"output,omitempty"`
	// Changes asks for the workspace's changes in the result.
	Changes bool `json:"changes,omitempty"`
}

// An OutputMode says how an Exec's output comes.
type OutputMode string

const (
	// Merged output is all stdout, in the order in which it was written.
	Merged OutputMode = "merged"
	// Bounded output comes only in the result, as a call's does.
	Bounded OutputMode = "bounded"
)

// A TerminalSize is a terminal's.
type TerminalSize struct {
	Rows uint16 `json:"rows"`
	Cols uint16 `json:"cols"`
}

// A SocketControl is a text message on a WebSocket. One with no field set only shows
// that its sender is there.
type SocketControl struct {
	// Exec is the client's first message.
	Exec   *Exec         `json:"exec,omitempty"`
	Resize *TerminalSize `json:"resize,omitempty"`
	// EOF ends the sender's bytes.
	EOF bool `json:"eof,omitempty"`
	// Started says that the server now takes input.
	Started bool `json:"started,omitempty"`
	// Approval is the id of one that the command, or a connection of its, now waits for.
	Approval string `json:"approval,omitempty"`
	// Result or Problem is the server's last message.
	Result  *supervisor.Result `json:"result,omitempty"`
	Problem *Problem           `json:"problem,omitempty"`
}

// Each binary message of an Exec's output starts with one of these.
const (
	StdoutMark byte = 1
	StderrMark byte = 2
)
