package wire

import (
	"io"
	"syscall"
)

// A FileRequest is one call of a file tool. Exactly one of its pointers is set.
// Relative paths start at the current folder, and "~/" at $HOME.
type FileRequest struct {
	Read  *FileRead  `json:"read,omitempty"`
	Write *FileWrite `json:"write,omitempty"`
	Edit  *FileEdit  `json:"edit,omitempty"`
	Glob  *FileGlob  `json:"glob,omitempty"`
	Grep  *FileGrep  `json:"grep,omitempty"`

	Upload   *FileUpload   `json:"upload,omitempty"`
	Download *FileDownload `json:"download,omitempty"`
	Insert   *FileInsert   `json:"insert,omitempty"`
	Patch    *FilePatch    `json:"patch,omitempty"`
	Delete   *FileDelete   `json:"delete,omitempty"`
	Manage   *FileManage   `json:"manage,omitempty"`
	// AsRoot works as root, in a furnished sandbox.
	AsRoot bool `json:"as_root,omitempty"`
	// Editor makes a Read list a folder too, and words the reply for Anthropic's text editor.
	Editor bool `json:"editor,omitempty"`
	// In is the content of an upload. Out receives that of a download or an image,
	// which follows the reply.
	In  io.Reader `json:"-"`
	Out io.Writer `json:"-"`
	// MaxOutput is the most bytes that the reply's text may have. Zero means 30,000.
	MaxOutput int `json:"max_output,omitempty"`
}

// A FileReply answers a FileRequest.
type FileReply struct {
	// Text is what the model reads. It is valid UTF-8.
	Text string `json:"text"`
	// Failed reports that the tool did nothing, for the reason in Text.
	Failed bool `json:"failed,omitempty"`
	// NotFound reports that it failed because the file does not exist.
	NotFound bool `json:"not_found,omitempty"`
	// Errno is the system's reason for a failure, if it gave one.
	Errno syscall.Errno `json:"errno,omitempty"`
	// Image reports that a Read found an image, whose bytes follow.
	Image bool `json:"image,omitempty"`
	// Size is that of a download's file, when it was opened.
	Size int64 `json:"size,omitempty"`
	// Truncated reports that a limit left something out of Text.
	Truncated bool `json:"truncated,omitempty"`
}

// FileRead asks for a file's lines, numbered.
type FileRead struct {
	Path string `json:"file_path"`
	// Offset is the first line, counted from 1. Zero also means the first.
	Offset int `json:"offset,omitempty"`
	// Limit is the number of lines. Zero means 2,000, or all with AllowLarge.
	Limit      int    `json:"limit,omitempty"`
	Pages      string `json:"pages,omitempty"`
	AllowLarge bool   `json:"allow_large,omitempty"`
	// MaxImage is the size up to which an image is sent as it is.
	MaxImage int64 `json:"max_image,omitempty"`
}

// FileWrite creates or replaces a file.
type FileWrite struct {
	Path    string `json:"file_path"`
	Content string `json:"content"`
}

// FileUpload creates or replaces a file with any bytes.
type FileUpload struct {
	Path       string `json:"file_path"`
	Executable bool   `json:"executable,omitempty"`
	// Staging names the file that holds the content until all has come.
	Staging string `json:"staging"`
	// Labels, unless nil, take the place of the file's.
	Labels map[string]string `json:"labels,omitzero"`
	// Abandon only removes that file, after an upload that was killed.
	Abandon bool `json:"abandon,omitempty"`
}

// FileDownload asks for a file's bytes.
type FileDownload struct {
	Path string `json:"file_path"`
	// MaxSize, if set, is the size from which only the reply comes.
	MaxSize int64 `json:"max_size,omitempty"`
}

// FileEdit replaces text in a file.
type FileEdit struct {
	Path       string `json:"file_path"`
	Old        string `json:"old_string"`
	New        string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all,omitempty"`
}

// FileInsert adds lines after one of a file's, where 0 is the top.
type FileInsert struct {
	Path string `json:"file_path"`
	Line int    `json:"insert_line"`
	Text string `json:"new_string"`
}

// FilePatch applies a V4A diff to a file, wholly or not at all.
type FilePatch struct {
	Path string `json:"file_path"`
	Diff string `json:"diff"`
}

// FileDelete removes a file.
type FileDelete struct {
	Path string `json:"file_path"`
}

// FileGlob lists the files below Path whose names match Pattern.
type FileGlob struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path,omitempty"`
}

// The values of FileGrep.Mode. An empty one means GrepFiles.
const (
	GrepFiles   = "files_with_matches"
	GrepContent = "content"
	GrepCount   = "count"
)

// FileGrep searches the files at or below Path for a regular expression.
type FileGrep struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path,omitempty"`
	Glob    string `json:"glob,omitempty"`
	Type    string `json:"type,omitempty"`
	Mode    string `json:"output_mode,omitempty"`
	// Context is the number of lines shown around a match. Before and After
	// override it for one side.
	Context int  `json:"context,omitempty"`
	Before  *int `json:"-B,omitempty"`
	After   *int `json:"-A,omitempty"`
	// LineNumbers is true when nil.
	LineNumbers  *bool `json:"-n,omitempty"`
	IgnoreCase   bool  `json:"-i,omitempty"`
	OnlyMatching bool  `json:"-o,omitempty"`
	Multiline    bool  `json:"multiline,omitempty"`
	// HeadLimit is the most entries to return: 250 when nil, all when zero.
	HeadLimit *int `json:"head_limit,omitempty"`
	// Offset is the number of entries to skip.
	Offset int `json:"offset,omitempty"`
}
