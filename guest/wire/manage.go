package wire

import (
	"io/fs"
	"time"
)

// A Verb is what a FileManage does.
type Verb string

const (
	// Stat gives the entry at Path.
	Stat Verb = "stat"
	// List gives those below it, down to Depth, each folder before what it holds.
	List Verb = "list"
	// MakeDir makes the folder and its parents, and gives its entry. It fails if that is there.
	MakeDir Verb = "make_dir"
	// Move renames Path to To, whose parents it makes, and gives the new entry.
	Move Verb = "move"
	// Remove removes Path and all below it, if it is there.
	Remove Verb = "remove"
	// Watch gives Watching, and then each change in the folder until it is stopped.
	Watch Verb = "watch"
)

// FileManage works on names and attributes. Its FileEvents follow the reply, as lines of JSON.
type FileManage struct {
	Verb      Verb   `json:"verb"`
	Path      string `json:"path"`
	To        string `json:"to,omitempty"`
	Depth     int    `json:"depth,omitempty"`
	Recursive bool   `json:"recursive,omitempty"`
}

// LabelPrefix begins the extended attributes that are a file's labels. E2B's SDKs call them metadata.
const LabelPrefix = "user.e2b."

// A Change is what a Watch saw.
type Change string

// A file that is renamed is Renamed under its old name, and Created under its new one.
const (
	Watching Change = "watching"
	Created  Change = "created"
	Written  Change = "written"
	Removed  Change = "removed"
	Renamed  Change = "renamed"
	Chmodded Change = "chmodded"
)

// A FileEvent is an entry or, from a Watch, a change to the entry that Name leads to from the folder.
type FileEvent struct {
	Change Change     `json:"change,omitempty"`
	Name   string     `json:"name,omitempty"`
	Entry  *FileEntry `json:"entry,omitempty"`
}

// A FileEntry describes a file of any kind. A link is not followed.
type FileEntry struct {
	Path     string      `json:"path"`
	Mode     fs.FileMode `json:"mode"`
	Size     int64       `json:"size"`
	Owner    string      `json:"owner"`
	Group    string      `json:"group"`
	Modified time.Time   `json:"modified"`
	// Target is the absolute path that a link leads to.
	Target string            `json:"target,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
}
