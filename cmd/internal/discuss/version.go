package discuss

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/published"
	"github.com/cordon-run/cordon/vfs"
)

const (
	maxVersions = 1000
	maxNote     = 500
	maxName     = 255
	// maxLines bounds a diff's memory, which grows with the lines and not with the bytes.
	maxLines = 500_000
)

// CheckName refuses what could not be saved as a file's name, or shown.
func CheckName(name string) error {
	unfit := func(r rune) bool { return r == '/' || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }
	if strings.Trim(name, ". ") == "" || len(name) > maxName || !utf8.ValidString(name) || strings.ContainsFunc(name, unfit) {
		return Refuse(published.Invalid, "%.300q cannot be an artifact's name: give a file's name of up to %d bytes, with no folder or control character", name, maxName)
	}
	return nil
}

// CheckSize refuses content that is too large.
func CheckSize(size int64) error {
	if size > published.MaxContent {
		return Refuse(published.TooLarge, "the file is larger than %d bytes (8 MiB), the most that can be published", published.MaxContent)
	}
	return nil
}

// NextVersion describes a draft as the version after an artifact's newest, which a new one lacks.
func NextVersion(a published.Artifact, d published.Draft, by published.Author, now time.Time) (v published.Version, err error) {
	v = published.Version{
		Number: a.Newest.Number + 1, SHA256: fmt.Sprintf("%x", sha256.Sum256(d.Content)), Size: int64(len(d.Content)),
		MediaType: supervisor.MediaType(a.Name, d.Content), Author: by, CreatedAt: now, Note: d.Note,
	}
	_, v.Text = published.Text(d.Content)
	switch first := v.Number == 1; {
	case utf8.RuneCountInString(d.Note) > maxNote:
		err = Refuse(published.Invalid, "the note has %d characters, and may have %d", utf8.RuneCountInString(d.Note), maxNote)
	case first && d.Base != 0:
		err = Refuse(published.Invalid, "a new artifact has no base; name the artifact that this is a version of")
	case first:
	case d.Name != "" && d.Name != a.Name || d.ReadOnly:
		err = Refuse(published.Invalid, "name and read_only are only for a new artifact")
	case by.Agent && !a.Editable:
		err = Refuse(published.NotEditable, "the artifact is read-only for agents; an admin can change that")
	case d.Base == 0:
		err = Refuse(published.Invalid, "a further version needs its base: the number of the version that it was made from. The newest is %d", a.Newest.Number)
	case d.Base != a.Newest.Number:
		err = Refuse(published.Stale, "this was made from version %d, and the newest is %d; make the change to that one", d.Base, a.Newest.Number)
	case v.SHA256 == a.Newest.SHA256:
		err = Refuse(published.Unchanged, "this is the same as version %d, so nothing was published", a.Newest.Number)
	case v.Number > maxVersions:
		err = Refuse(published.Full, "the artifact has %d versions, which is the most that one takes; publish a new artifact", maxVersions)
	}
	if err == nil {
		err = CheckSize(v.Size)
	}
	return v, err
}

// Diff is a unified one of the two as text, in UTF-8. It is empty if they are the same.
func Diff(name string, before, after []byte) (string, error) {
	if string(before) == string(after) {
		return "", nil
	}
	head := fmt.Sprintf("diff --git a/%s b/%[1]s\n", name)
	old, wasText := published.Text(before)
	now, isText := published.Text(after)
	if !wasText || !isText || old == now {
		return fmt.Sprintf("%sBinary files a/%s and b/%[2]s differ\n", head, name), nil
	}
	if lines := max(strings.Count(old, "\n"), strings.Count(now, "\n")); lines > maxLines {
		return "", Refuse(published.TooLarge, "one of the versions has %d lines, and a diff takes %d; download both to compare them", lines, maxLines)
	}
	return fmt.Sprintf("%s--- a/%s\n+++ b/%[2]s\n", head, name) + vfs.Hunks(old, now), nil
}
