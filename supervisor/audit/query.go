package audit

import (
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// Reading goes in batches, so that a slow reader holds up neither appends nor checkpoints.
const batchSize = 256

// A Filter selects records. A field that is zero selects all.
type Filter struct {
	// After and Before are record numbers, and are left out themselves.
	After, Before        int64
	Since                time.Time
	Session              string
	Kind                 Kind
	Ref                  Ref
	Tool, Action, Status string
	// Text is looked for literally, in either case for ASCII letters.
	Text string
	// Join gives each call its result, which is then not listed by itself. A call
	// has its result's status, or NoResult.
	Join bool
	// Newest lists the newest first.
	Newest bool
}

// NoResult is the status of a call that is running or was interrupted.
const NoResult = "no_result"

// An Entry is a record as it was read.
type Entry struct {
	Record
	Prev Hash `json:"-"`
	Hash Hash `json:"-"`
	body []byte
}

// Records lists what f selects. With f.Join, a call's Entry has both Call and Result.
// It does not check the chain.
func (l *Log) Records(f Filter) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for f := f; ; {
			var batch []Entry
			err := l.with(func(db *database) (err error) {
				batch, err = db.batch(f)
				return err
			})
			for _, e := range batch {
				if !yield(e, nil) {
					return
				}
			}
			switch {
			case err != nil:
				yield(Entry{}, err)
				return
			case len(batch) < batchSize:
				return
			case f.Newest:
				f.Before = batch[len(batch)-1].Seq
			default:
				f.After = batch[len(batch)-1].Seq
			}
		}
	}
}

// Head returns the end of the chain, as the log itself has it.
func (l *Log) Head() (head Head, err error) {
	err = l.with(func(db *database) (err error) {
		_, head, err = db.ends()
		return err
	})
	return head, err
}

// ends returns the last record that retention removed, and the last that was written.
func (db *database) ends() (anchor, head Head, err error) {
	err = db.one(`SELECT anchor, anchor_hash, head, head_hash FROM chain`, func(s *sqlite3.Stmt) {
		anchor, head = Head{s.ColumnInt64(0), hashIn(s, 1)}, Head{s.ColumnInt64(2), hashIn(s, 3)}
	})
	return anchor, head, err
}

func (db *database) batch(f Filter) (batch []Entry, err error) {
	query, args := f.sql()
	var damage error
	err = db.each(query, func(s *sqlite3.Stmt) bool {
		e := Entry{Prev: hashIn(s, 1), Hash: hashIn(s, 2), body: s.ColumnBlob(3, nil)}
		var result Record
		if damage = json.Unmarshal(e.body, &e.Record); damage == nil && s.ColumnType(4) != sqlite3.NULL {
			damage = json.Unmarshal(s.ColumnRawText(4), &result)
			e.Result = result.Result
		}
		if e.Seq = s.ColumnInt64(0); damage != nil {
			damage = fmt.Errorf("%w at record %d (cordon audit verify says more): %w", ErrDamaged, e.Seq, damage)
			return false
		}
		batch = append(batch, e)
		return true
	}, args...)
	if err == nil {
		err = damage
	}
	return batch, err
}

// A call and its result lie close together in the index of their session.
const (
	ofResult = ` FROM records o WHERE r.kind = 'call' AND o.session = r.session AND o.seq > r.seq
		AND o.ref = r.ref AND o.kind = 'result' ORDER BY o.seq LIMIT 1)`
	hasCall = `(SELECT 1 FROM records o WHERE o.session = r.session AND o.seq < r.seq
		AND o.ref = r.ref AND o.kind = 'call' ORDER BY o.seq DESC LIMIT 1)`
)

func (f Filter) sql() (query string, args []any) {
	result, status := "NULL", "r.status"
	if f.Join {
		result = "(SELECT o.body" + ofResult
		status = "ifnull((SELECT o.status" + ofResult + ", iif(r.kind = 'call', '" + NoResult + "', r.status))"
	}
	if f.Before == 0 {
		f.Before = math.MaxInt64
	}
	query, args = "SELECT r.seq, r.prev, r.hash, r.body, "+result+" FROM records r WHERE r.seq > ? AND r.seq < ?", []any{f.After, f.Before}
	where := func(condition, value string) {
		if value != "" {
			query, args = query+" AND "+condition, append(args, value)
		}
	}
	if !f.Since.IsZero() {
		query, args = query+" AND r.time >= ?", append(args, f.Since.UnixMicro())
	}
	where("r.session = ?", f.Session)
	where("r.kind = ?", string(f.Kind))
	where("r.ref = ?", string(f.Ref))
	where("r.tool = ?", f.Tool)
	where("r.action = ?", f.Action)
	if f.Text != "" {
		// As it looks inside the stored JSON.
		text, _ := encode(f.Text)
		where("instr(lower(r.body), lower(?))", string(text[1:len(text)-1]))
	}
	where(status+" = ?", f.Status)
	if f.Join {
		query += " AND (r.kind != 'result' OR " + hasCall + " IS NULL)"
	}
	if query += " ORDER BY r.seq"; f.Newest {
		query += " DESC"
	}
	return query + " LIMIT ?", append(args, int64(batchSize))
}

// Sessions returns up to limit ids of recorded sessions that start with prefix.
func (l *Log) Sessions(prefix string, limit int) (ids []string, err error) {
	err = l.with(func(db *database) error {
		return db.each(`SELECT DISTINCT session FROM records WHERE session >= ? AND session < ? AND session != '' ORDER BY session LIMIT ?`,
			func(s *sqlite3.Stmt) bool {
				ids = append(ids, s.ColumnText(0))
				return true
			}, prefix, prefix+"\U0010FFFF", int64(limit))
	})
	return ids, err
}
