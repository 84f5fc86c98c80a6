package vfs

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/clock"
)

const (
	// A walk that nothing calls for comes after quietTime, or after
	// quietFactor times the length of the last walk if that is longer.
	quietTime   = 250 * time.Millisecond
	quietFactor = 20
	// workPerEntry is some ten times what a walk spends on an entry.
	workPerEntry = 40 * time.Microsecond

	// stillBytes is how far free space may move on a file system that counts as at rest.
	stillBytes = 256 << 10

	// A file system is nearly full with less than a twentieth of it free and
	// less than reserveBytes, or with fewer than reserveInodes.
	reserveBytes  = 512 << 20
	reserveInodes = 1024
	// A session that uses less than this is never blamed for a full file system.
	blameBytes = 1 << 20
)

// A Quota is a watchdog on the disk space that a session takes. It is safe for
// concurrent use.
type Quota struct {
	limit int64
	start int64 // in the time of file stamps
	// release lifts the project quota, if there is one.
	release func() error

	mu     sync.Mutex
	dir    string
	caches []cache
	spaces []space // at the last Check: of dir, then of each cache
	first  space   // of dir, at the start
	used   usage   // at the last walk
	fallen int64   // how much free space has gone since the last walk
	moved  int64   // and how much has come or gone
	due    time.Time
	// hastened lasts until the next Check.
	hastened bool
	over     bool
}

// NewQuota watches the session folder dir, and the growth of the extra
// folders. A limit of zero or less guards only against a full file system.
func NewQuota(dir string, limit int64, extra ...string) *Quota {
	q := &Quota{limit: limit, start: clock.Coarse(), dir: dir, due: time.Now().Add(quietTime)}
	for _, path := range extra {
		q.caches = append(q.caches, cache{path: path})
	}
	q.spaces = q.readSpaces()
	q.first = q.spaces[0]
	return q
}

// Check reports whether the session has passed its limit or has nearly filled
// the file system, and the bytes it used when last measured. It measures only
// when free space has fallen enough for that to be possible, when the answer
// was last yes, and now and then besides. A measurement adds unlinked(), the
// bytes of deleted files that are still open; unlinked may be nil.
func (q *Quota) Check(unlinked func() int64) (used int64, over bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	spaces := q.readSpaces()
	for i, s := range spaces {
		counted := slices.ContainsFunc(spaces[:i], func(o space) bool { return o.id == s.id })
		if was := q.spaces[i]; !counted && was.id == s.id {
			// Only falls count, so that space freed by others hides little.
			q.fallen += max(was.free-s.free, 0) + max(was.freeInodes-s.freeInodes, 0)*inodeCharge
			q.moved += max(was.free-s.free, s.free-was.free) + max(was.freeInodes-s.freeInodes, s.freeInodes-was.freeInodes)*inodeCharge
		}
	}
	q.spaces = spaces

	began := time.Now()
	most := usage{bytes: q.used.bytes + q.fallen, inodes: q.used.inodes + q.fallen/inodeCharge}
	hastened := q.hastened && q.moved >= stillBytes
	if q.hastened = false; !hastened && !q.over && !q.exceeds(most) && began.Before(q.due) {
		return q.used.bytes, false
	}
	var whole bool
	q.used, whole = q.measure()
	if unlinked != nil {
		q.used.bytes += unlinked()
	}
	// A tree too deep or too wide to measure could hide anything.
	q.over = !whole || q.exceeds(q.used)
	q.fallen, q.moved = 0, 0
	q.due = time.Now().Add(max(quietTime, quietFactor*time.Since(began)))
	return q.used.bytes, q.over
}

// Used returns the bytes in use: as they are now if there are few files, and
// otherwise as Check last found them.
func (q *Quota) Used() int64 {
	const few = 10_000
	q.mu.Lock()
	defer q.mu.Unlock()
	used := q.used
	if used.inodes < few {
		used, _ = q.measure()
	}
	return used.bytes
}

// Hasten makes the next Check measure, if that costs little beside work that
// took the given time. Free space can hide a short burst of writing, when
// others free more meanwhile. That they free just as much is left to the next walk.
func (q *Quota) Hasten(work time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	entries := q.used.inodes
	for _, c := range q.caches {
		if entries += c.before.inodes; !c.measured {
			return // It could be of any size.
		}
	}
	q.hastened = q.hastened || work >= time.Duration(entries)*workPerEntry
}

func (q *Quota) exceeds(u usage) bool {
	if q.limit > 0 && u.bytes > q.limit {
		return true
	}
	// A workload can hold space that no walk finds, such as a deleted file that it
	// has mapped. If more than its limit has gone from a disk that is now nearly
	// full, it is stopped on suspicion.
	if gone := q.first.free - q.spaces[0].free; q.limit > 0 && gone > q.limit && q.spaces[0].filledBy(usage{bytes: gone}) {
		return true
	}
	return u.bytes >= blameBytes && slices.ContainsFunc(q.spaces, func(s space) bool { return s.filledBy(u) })
}

// A space is what a file system has left. The zero value is unknown.
type space struct {
	id                 spaceID
	free, available    int64
	inodes, freeInodes int64
}

type spaceID struct {
	fsid unix.Fsid
	size int64
}

func (q *Quota) readSpaces() []space {
	spaces := append(make([]space, 0, 1+len(q.caches)), readSpace(q.dir))
	for _, c := range q.caches {
		spaces = append(spaces, readSpace(c.path))
	}
	return spaces
}

func readSpace(path string) space {
	var st unix.Statfs_t
	if unix.Statfs(path, &st) != nil {
		return space{}
	}
	return spaceOf(&st)
}

func spaceOf(st *unix.Statfs_t) space {
	block := int64(st.Bsize) //nolint:unconvert // Its width varies with the architecture.
	return space{
		id:   spaceID{st.Fsid, int64(st.Blocks) * block},
		free: int64(st.Bfree) * block, available: int64(st.Bavail) * block,
		inodes: int64(st.Files), freeInodes: int64(st.Ffree),
	}
}

// filledBy reports whether s is nearly full and u is more than what is left.
func (s space) filledBy(u usage) bool {
	return s.available < min(s.id.size/20, reserveBytes) && u.bytes > s.available ||
		s.inodes > 0 && s.freeInodes < reserveInodes && u.inodes > s.freeInodes
}
