package api

import (
	"time"

	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// A PolicyDraft is the text of a policy, to be tried and not saved.
type PolicyDraft struct {
	Text string `json:"text"`
}

// A PolicyCheck says what is wrong with a PolicyDraft.
type PolicyCheck struct {
	// OK says that it would load, and so can be saved.
	OK bool `json:"ok"`
	// File is where the server keeps its policy, and Ceiling the machine's, if it has one.
	File    string `json:"file"`
	Ceiling string `json:"ceiling,omitempty"`
	Rules   int    `json:"rules"`
	// Errors include the tests that failed.
	Errors   []*policy.FileError `json:"errors"`
	Warnings []policy.Warning    `json:"warnings"`
	// Tests is empty if the text is not well formed.
	Tests []policy.TestResult `json:"tests"`
}

// A PolicyQuestion asks what a PolicyDraft decides.
type PolicyQuestion struct {
	PolicyDraft
	Subject string `json:"subject" minLength:"1" maxLength:"65536" doc:"A call such as Bash(git push), or a host such as example.com:443."`
}

// A ReplayRequest asks which recorded calls and connections a PolicyDraft would change.
type ReplayRequest struct {
	PolicyDraft
	PeriodMS int64 `json:"period_ms,omitempty" minimum:"0" maximum:"315360000000" doc:"How far to look back. By default 7 days."`
}

// A PolicyReplay compares a draft's decisions with earlier ones.
type PolicyReplay struct {
	Against string `json:"against" enum:"saved,log" doc:"Whether the old decisions are the saved policy's, or those that were recorded."`
	// Calls and Connections count those that were compared.
	Calls       int `json:"calls"`
	Connections int `json:"connections"`
	Different   int `json:"different"`
	// Overruled calls were decided by a brake, a hook or a scope, and Unjudged records are not
	// whole in the log. Both are left out. Masked calls were judged without their secrets.
	Overruled int `json:"overruled"`
	Unjudged  int `json:"unjudged"`
	Masked    int `json:"masked"`
	// Partial says that the period has more records than were looked at, which were the newest.
	Partial bool `json:"partial,omitempty"`
	// Differences has the commonest first.
	Differences []ReplayDifference `json:"differences"`
}

// A ReplayDifference groups the records that go from one Ruling to another.
type ReplayDifference struct {
	Kind     audit.Kind      `json:"kind"`
	Old      Ruling          `json:"old"`
	New      Ruling          `json:"new"`
	Count    int             `json:"count"`
	Examples []ReplayExample `json:"examples"`
}

// A Ruling is what a policy makes of a call or a connection.
type Ruling struct {
	Action string   `json:"action"`
	Tier   string   `json:"tier,omitempty"`
	Image  string   `json:"image,omitempty"`
	Grants []string `json:"grants,omitempty"`
	Rule   string   `json:"rule"`
	File   string   `json:"file,omitempty"`
	Line   int      `json:"line,omitempty"`
}

// A ReplayExample is one of the calls or hosts of a ReplayDifference.
type ReplayExample struct {
	What  string `json:"what"`
	Count int    `json:"count"`
	// Seq is its first record.
	Seq int64 `json:"seq"`
}

// A HostPort is where a connection goes.
type HostPort struct {
	Host string `json:"host" minLength:"1" maxLength:"255"`
	Port int    `json:"port" minimum:"1" maximum:"65535"`
}

// A BlockedHost is one that sandboxes tried to reach, and still cannot.
type BlockedHost struct {
	HostPort
	Count int `json:"count"`
	// Time, Session, Seq and Reason are those of the last refusal.
	Time    time.Time `json:"time"`
	Session string    `json:"session"`
	Seq     int64     `json:"seq"`
	Reason  string    `json:"reason"`
	// Entry is what AllowHost would add to the policy. Without one, Obstacle says why that cannot help.
	Entry    string `json:"entry,omitempty"`
	Obstacle string `json:"obstacle,omitempty"`
}

// An AllowedHost is the entry of egress.allow that lets a connection pass.
type AllowedHost struct {
	Entry string `json:"entry"`
}

// A Via says how a policy came to be changed.
type Via string

// ViaFound is the text that a server first saw, and ViaOutside an edit that it only noticed.
const (
	ViaFound    Via = "found"
	ViaOutside  Via = "outside"
	ViaEditor   Via = "editor"
	ViaApproval Via = "approval"
	ViaHost     Via = "host"
	ViaRevert   Via = "revert"
)

// A PolicyVersion is one text that the server's policy has had.
type PolicyVersion struct {
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	Via  Via       `json:"via" enum:"found,outside,editor,approval,host,revert"`
	// Author is the name of the token, where the server made the change.
	Author string `json:"author,omitempty"`
	// Detail is the rule or the entry that was added, or the Seq that was gone back to.
	Detail string `json:"detail,omitempty"`
	// Version is the ETag of its text.
	Version string `json:"version"`
}
