package audit

import (
	"time"

	"github.com/ncruces/go-sqlite3"
)

const (
	// DefaultKeep is how long records are kept.
	DefaultKeep = 90 * 24 * time.Hour
	// DefaultMaxSize is how large the log may grow, in bytes.
	DefaultMaxSize = 1 << 30

	// One append in pruneEvery removes up to pruneMost records, so removal
	// outruns growth and no one call pays for a backlog.
	pruneEvery = 32
	pruneMost  = 256
)

// prune removes the oldest records while they are from before cutoff or the
// file's pages in use pass maxSize. It spares the newest.
func (db *database) prune(cutoff time.Time, maxSize, newest int64) error {
	excess, err := db.usedBytes()
	if err != nil {
		return err
	}
	excess -= maxSize
	var anchor Head
	err = db.each(`SELECT seq, hash, time, octet_length(body) FROM records WHERE seq < ? ORDER BY seq LIMIT ?`, func(s *sqlite3.Stmt) bool {
		if excess <= 0 && s.ColumnInt64(2) >= cutoff.UnixMicro() {
			return false
		}
		anchor = Head{s.ColumnInt64(0), hashIn(s, 1)}
		excess -= s.ColumnInt64(3)
		return true
	}, newest, int64(pruneMost))
	if err != nil || anchor.Seq == 0 {
		return err
	}
	if err := db.exec(`DELETE FROM records WHERE seq <= ?`, anchor.Seq); err != nil {
		return err
	}
	return db.exec(`UPDATE chain SET anchor = ?, anchor_hash = ?`, anchor.Seq, anchor.Hash[:])
}

func (db *database) usedBytes() (int64, error) {
	var n [3]int64
	for i, query := range []string{`PRAGMA page_count`, `PRAGMA freelist_count`, `PRAGMA page_size`} {
		var err error
		if n[i], err = db.number(query); err != nil {
			return 0, err
		}
	}
	return (n[0] - n[1]) * n[2], nil
}
