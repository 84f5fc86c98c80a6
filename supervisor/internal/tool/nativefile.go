package tool

import (
	"encoding/json"
	"errors"

	"github.com/cordon-run/cordon/sandbox"
)

// Path is the file or folder that the call names.
func (f File) Path() string {
	switch r := f.Request; {
	case r.Read != nil:
		return r.Read.Path
	case r.Write != nil:
		return r.Write.Path
	case r.Edit != nil:
		return r.Edit.Path
	case r.Insert != nil:
		return r.Insert.Path
	case r.Patch != nil:
		return r.Patch.Path
	case r.Delete != nil:
		return r.Delete.Path
	case r.Glob != nil:
		return r.Glob.Path
	}
	return f.Request.Grep.Path
}

// As implements Native, for what the editor and apply_patch ask.
func (f File) As() (string, json.RawMessage) {
	switch r := f.Request; {
	case r.Read != nil:
		return "Read", encode(r.Read)
	case r.Write != nil:
		return "Write", encode(r.Write)
	case r.Edit != nil:
		return "Edit", encode(r.Edit)
	case r.Insert != nil:
		return "Edit", encode(r.Insert)
	case r.Patch != nil:
		return "Edit", encode(r.Patch)
	}
	return "Edit", encode(struct {
		Path   string `json:"file_path"`
		Delete bool   `json:"delete"`
	}{f.Path(), true})
}

// With implements Native.
func (f File) With(input json.RawMessage) (Native, error) {
	r := sandbox.FileRequest{Editor: f.Request.Editor}
	var err error
	switch {
	case f.Request.Insert != nil:
		r.Insert = new(sandbox.FileInsert)
		err = decode("Edit", input, filePath(&r.Insert.Path), required("insert_line", lineCount(&r.Insert.Line)), required("new_string", longText(&r.Insert.Text)))
	case f.Request.Patch != nil:
		r.Patch = new(sandbox.FilePatch)
		err = decode("Edit", input, filePath(&r.Patch.Path), required("diff", longText(&r.Patch.Diff)))
	case f.Request.Delete != nil:
		r.Delete = new(sandbox.FileDelete)
		var still bool
		if err = decode("Edit", input, filePath(&r.Delete.Path), required("delete", boolean(&still))); err == nil && !still {
			err = errors.New("input.delete must stay true")
		}
	default:
		name, _ := f.As()
		var parsed Input
		parsed, err = Parse(name, input)
		other, _ := parsed.(File)
		r.Read, r.Write, r.Edit = other.Request.Read, other.Request.Write, other.Request.Edit
	}
	return File{r}, err
}
