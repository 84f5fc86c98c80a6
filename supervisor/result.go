package supervisor

import (
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/policy"
	"github.com/cordon-run/cordon/supervisor/published"
	"github.com/cordon-run/cordon/vfs"
)

// A Status says how a call ended.
type Status string

// Every status but OK is an error to the model.
const (
	OK Status = "ok"
	// Failed means that the tool ran and failed.
	Failed        Status = "failed"
	Timeout       Status = "timeout"
	OutOfMemory   Status = "out_of_memory"
	Denied        Status = "denied"
	NeedsApproval Status = "needs_approval"
	Cancelled     Status = "cancelled"
	// Error means that Cordon failed, or that the call was malformed.
	Error Status = "error"
)

// A Result is the bounded outcome of a call.
type Result struct {
	ID      string `json:"id"`
	Status  Status `json:"status"`
	IsError bool   `json:"is_error"`
	// Content is the text to hand to the model: the output, then the Notes.
	Content string `json:"content"`
	// ExitCode is nil when nothing exited by itself.
	ExitCode *int         `json:"exit_code,omitempty"`
	Tier     sandbox.Tier `json:"tier,omitempty"`
	// Stdout and Stderr are nil for tools that run no command.
	Stdout *Stream `json:"stdout,omitempty"`
	Stderr *Stream `json:"stderr,omitempty"`
	// Commands has an entry for each command of a shell_call that was started.
	Commands []CommandResult  `json:"commands,omitempty"`
	Decision *policy.Decision `json:"decision,omitempty"`
	// Approval is set if a person was asked.
	Approval *Approval `json:"approval,omitempty"`
	// Blocked lists the connections and requests that were refused, each kind once.
	Blocked []Blocked `json:"blocked,omitempty"`
	// Artifacts are the files that the call created or changed which match the
	// session's globs.
	Artifacts []Artifact `json:"artifacts,omitempty"`
	// Images are what Read found, to be shown to the model beside Content.
	Images []Artifact `json:"images,omitempty"`
	// Delivery is the message that SendUserMessage sent.
	Delivery *Delivery `json:"delivery,omitempty"`
	// Published is what the Artifact tool did.
	Published *published.Outcome `json:"published,omitempty"`
	// NotFound says that a file tool or a Download failed because there is no such file.
	NotFound bool `json:"not_found,omitempty"`
	// Changes holds all that differs from the host folder, if the call asked.
	Changes []vfs.Change `json:"changes,omitzero"`
	Usage   Usage        `json:"usage"`
	// Unenforced lists the limits that this host could not hold.
	Unenforced []string `json:"unenforced,omitempty"`
	// Notes are Cordon's own remarks, such as which limit was met.
	Notes []string `json:"notes,omitempty"`
	// Job names the background job that the call started or asked about.
	Job string `json:"job,omitempty"`
}

// A CommandResult is how one of a call's several commands ended.
type CommandResult struct {
	Status   Status `json:"status"`
	ExitCode *int   `json:"exit_code,omitempty"`
	Stdout   Stream `json:"stdout"`
	Stderr   Stream `json:"stderr"`
}

// A Stream is a command's standard output or standard error.
type Stream struct {
	// Text is valid UTF-8: all of the stream, or its head and tail.
	Text string `json:"text"`
	// Bytes counts all that the command wrote.
	Bytes     int64 `json:"bytes"`
	Truncated bool  `json:"truncated"`
	// Artifact holds the exact bytes, up to a cap, when Text does not.
	Artifact string `json:"artifact,omitempty"`
}

// Blocked is a connection, or a request on one, that the gateway refused.
type Blocked struct {
	Host string `json:"host"`
	Port int    `json:"port"`
	// Reason names what would allow it.
	Reason string `json:"reason"`
	// Rule is the entry that refused it, or "default".
	Rule string `json:"rule,omitempty"`
	// Request is a method and a path.
	Request string `json:"request,omitempty"`
}

// An Artifact is a stored copy of a file.
type Artifact struct {
	ID string `json:"id"`
	// Path is relative to the workspace, but for an image from outside it.
	Path       string `json:"path"`
	Size       int64  `json:"size"`
	SHA256     string `json:"sha256"`
	MediaType  string `json:"media_type"`
	Executable bool   `json:"executable,omitempty"`
}

// Usage is what a call cost.
type Usage struct {
	WallMS int64 `json:"wall_ms"`
	CPUMS  int64 `json:"cpu_ms"`
	// PeakMemoryBytes is the largest resident size of any one of its processes.
	PeakMemoryBytes int64 `json:"peak_memory_bytes"`
}

// ErrorResult is the result of a call that could not be run.
func ErrorResult(id string, err error) Result {
	return Result{ID: id, Status: Error, IsError: true, Content: err.Error(), Notes: []string{err.Error()}}
}
