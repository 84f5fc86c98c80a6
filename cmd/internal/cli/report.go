package cli

import (
	"io"
	"unicode/utf8"

	"github.com/cordon-run/cordon/supervisor"
)

// maxInlinePatch is the largest patch that a report holds as text.
const maxInlinePatch = 1 << 20

// A report is what "run --json" prints.
type report struct {
	supervisor.Result
	// Diff is the patch, if it is short and UTF-8. DiffArtifact always holds it.
	Diff         string `json:"diff,omitempty"`
	DiffArtifact string `json:"diff_artifact,omitempty"`
}

func (r *report) addPatch(s session) (err error) {
	if r.DiffArtifact, err = s.StoreDiff(); r.DiffArtifact == "" {
		return err
	}
	stored, err := s.sup.OpenArtifact(r.DiffArtifact)
	if err != nil {
		return err
	}
	defer stored.Close()
	patch, err := io.ReadAll(io.LimitReader(stored, maxInlinePatch+1))
	if len(patch) <= maxInlinePatch && utf8.Valid(patch) {
		r.Diff = string(patch)
	}
	return err
}
