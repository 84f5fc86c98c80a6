package audit

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
)

// maxLine is more than any record takes, even if JSON escapes every byte of it.
const maxLine = 16 << 20

// Export writes the records that f selects as JSON lines, each with its hashes
// and the very text that was hashed.
func (l *Log) Export(w io.Writer, f Filter) error {
	out := bufio.NewWriter(w)
	for e, err := range l.Records(f) {
		if err != nil {
			_ = out.Flush() // What could be read is still of use.
			return err
		}
		if _, err := fmt.Fprintf(out, `{"prev":"%s","hash":"%s","record":%s}`+"\n", e.Prev, e.Hash, e.body); err != nil {
			return err
		}
	}
	return out.Flush()
}

// VerifyExport checks what Export wrote, from its first line on. Records that a
// filter left out show as removed.
func VerifyExport(r io.Reader, kept ...Head) (Report, error) {
	v := newVerifier(Head{}, kept)
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	for n := 1; lines.Scan(); n++ {
		var line struct {
			Prev, Hash string
			Record     json.RawMessage
		}
		var record struct{ Seq int64 }
		readable := json.Unmarshal(lines.Bytes(), &line) == nil && json.Unmarshal(line.Record, &record) == nil
		prev, hasPrev := parseHash(line.Prev)
		hash, hasHash := parseHash(line.Hash)
		if !readable || !hasPrev || !hasHash {
			v.problem("line %d is not an exported record", n)
			continue
		}
		if v.Records == 0 && record.Seq > 1 {
			v.First = record.Seq
			v.reach(Head{record.Seq - 1, prev})
		}
		v.link(record.Seq, prev, hash, line.Record)
	}
	return v.finish(), lines.Err()
}
