package sandbox

import "github.com/cordon-run/cordon/guest/wire"

// The file tools' requests and reply are those of the guest protocol.
type (
	// FileRequest holds exactly one of those below.
	FileRequest = wire.FileRequest
	// FileRead asks for a file's lines.
	FileRead = wire.FileRead
	// FileWrite creates or replaces a file.
	FileWrite = wire.FileWrite
	// FileEdit replaces text in a file.
	FileEdit = wire.FileEdit
	// FileGlob lists files by name.
	FileGlob = wire.FileGlob
	// FileGrep searches files.
	FileGrep = wire.FileGrep
	// FileUpload creates or replaces a file with any bytes.
	FileUpload = wire.FileUpload
	// FileDownload asks for a file's bytes.
	FileDownload = wire.FileDownload
	// FileInsert adds lines to a file.
	FileInsert = wire.FileInsert
	// FilePatch applies a V4A diff to a file.
	FilePatch = wire.FilePatch
	// FileDelete removes a file.
	FileDelete = wire.FileDelete
	// FileManage works on names and attributes.
	FileManage = wire.FileManage
	// FileEvent is a line of what follows its reply.
	FileEvent = wire.FileEvent
	// FileEntry describes a file.
	FileEntry = wire.FileEntry
	// FileReply is the answer, as text for a model.
	FileReply = wire.FileReply
)

// The values of FileGrep.Mode.
const (
	GrepFiles   = wire.GrepFiles
	GrepContent = wire.GrepContent
	GrepCount   = wire.GrepCount
)

// The values of FileManage.Verb.
const (
	VerbStat    = wire.Stat
	VerbList    = wire.List
	VerbMakeDir = wire.MakeDir
	VerbMove    = wire.Move
	VerbRemove  = wire.Remove
	VerbWatch   = wire.Watch
)
