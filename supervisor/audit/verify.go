package audit

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/ncruces/go-sqlite3"
)

const maxProblems = 100

// A Report says whether a chain is whole.
type Report struct {
	// Records were checked, from number First up to Head.
	Records, First int64
	Head           Head
	// Problems is empty if all is well. It holds at most 100, and More counts the rest.
	Problems []string
	More     int
}

// A verifier is shown the links of a chain in order.
type verifier struct {
	Report
	kept    []Head
	reached map[Head]bool
	// doubted says that Head's record is at fault, so the next is not blamed for its link.
	doubted bool
}

func newVerifier(start Head, kept []Head) *verifier {
	v := &verifier{Report: Report{First: start.Seq + 1}, kept: kept, reached: map[Head]bool{}}
	v.reach(start)
	return v
}

func (v *verifier) problem(format string, args ...any) {
	if len(v.Problems) == maxProblems {
		v.More++
		return
	}
	v.Problems = append(v.Problems, fmt.Sprintf(format, args...))
}

func (v *verifier) reach(h Head) {
	v.Head = h
	for _, kept := range v.kept {
		if kept.Seq == h.Seq {
			v.reached[kept] = true
			if kept != h {
				v.problem("record %d does not have the hash that was kept: the chain was rewritten there or earlier, or this is another log", h.Seq)
			}
		}
	}
}

// link checks the record that is stored as number seq, and returns it if it is sound.
func (v *verifier) link(seq int64, prev, hash Hash, body []byte) *Record {
	v.Records++
	if seq <= v.Head.Seq {
		v.problem("record %d was inserted or moved: it comes after %d", seq, v.Head.Seq)
		return nil
	}
	follows := seq == v.Head.Seq+1
	if !follows {
		v.problem("%s removed", between(v.Head.Seq+1, seq-1))
	}
	r, sound := &Record{}, false
	switch {
	case prev.next(body) != hash || json.Unmarshal(body, r) != nil:
		v.problem("record %d was changed: it does not match its hash", seq)
	case r.Seq != seq:
		v.problem("record %d was moved or copied: it was written as number %d", seq, r.Seq)
	case follows && prev != v.Head.Hash && !v.doubted:
		v.problem("record %d does not follow from %d: one of them was replaced", seq, seq-1)
	default:
		sound = true
	}
	v.reach(Head{seq, hash})
	if v.doubted = !sound; v.doubted {
		return nil
	}
	return r
}

func (v *verifier) finish() Report {
	for _, kept := range v.kept {
		switch {
		case v.reached[kept]:
		case kept.Seq > v.Head.Seq:
			v.problem("the kept head is record %d, but the chain ends at %d: its tail was cut", kept.Seq, v.Head.Seq)
		default:
			v.problem("record %d is gone, by retention or otherwise, so the kept head vouches for nothing here", kept.Seq)
		}
	}
	return v.Report
}

func between(first, last int64) string {
	if first == last {
		return fmt.Sprintf("record %d was", first)
	}
	return fmt.Sprintf("records %d to %d were", first, last)
}

// Verify checks the whole log, and that it still has the heads that were kept.
// What it finds is in the Report; an error means that it could not look.
func (l *Log) Verify(kept ...Head) (Report, error) {
	// A connection of its own sees one moment of the log, while appends go on.
	db, err := connect(l.path, lockWait)
	if err != nil {
		return Report{}, l.explain(err)
	}
	report, err := db.verify(kept)
	if err = l.explain(errors.Join(err, db.close())); errors.Is(err, ErrDamaged) {
		report.Problems, err = append(report.Problems, err.Error()), nil
	}
	return report, err
}

func (db *database) verify(kept []Head) (Report, error) {
	if err := db.exec(`BEGIN`); err != nil {
		return Report{}, err
	}
	anchor, head, err := db.ends()
	if err != nil {
		return Report{}, err
	}
	v := newVerifier(anchor, kept)
	err = db.each(`SELECT `+allColumns+` FROM records ORDER BY seq`, func(s *sqlite3.Stmt) bool {
		typed := wellTyped(s) // Reading a column converts it.
		stored := columns{s.ColumnInt64(0), s.ColumnInt64(1), s.ColumnText(2), s.ColumnText(3), s.ColumnText(4), s.ColumnText(5), s.ColumnText(6), s.ColumnText(7)}
		if r := v.link(stored.seq, hashIn(s, 8), hashIn(s, 9), s.ColumnRawText(10)); r != nil && (r.columns() != stored || !typed) {
			v.problem("record %d was changed: the columns that searches use differ from its text", stored.seq)
		}
		return true
	})
	if err != nil {
		return v.Report, err
	}
	switch {
	case v.Head.Seq < head.Seq:
		v.problem("%s removed from the end", between(v.Head.Seq+1, head.Seq))
	case v.Head.Seq > head.Seq:
		v.problem("%s inserted at the end", between(head.Seq+1, v.Head.Seq))
	case v.Head != head && !v.doubted:
		v.problem("record %d was replaced: it is not the last that was written", head.Seq)
	}
	// A doctored index would hide records from searches.
	err = db.each(`PRAGMA integrity_check`, func(s *sqlite3.Stmt) bool {
		if text := s.ColumnText(0); text != "ok" {
			v.problem("SQLite finds the file damaged: %s", text)
		}
		return true
	})
	return v.finish(), err
}

// wellTyped rules out a blob in the place of equal text, which no search would match.
func wellTyped(s *sqlite3.Stmt) bool {
	for column := 2; column <= 7; column++ {
		if s.ColumnType(column) != sqlite3.TEXT {
			return false
		}
	}
	return s.ColumnType(1) == sqlite3.INTEGER
}
