package history

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/record"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// ErrFull reports that a Store has no room for more.
var ErrFull = errors.New("there is no room")

// fewFiles is how many files are flushed one by one. Beyond it, flushing their
// file system once is faster.
const fewFiles = 32

// A Store is a folder of file contents, which never change. It is opened for
// one piece of work, so that a session at rest holds nothing of it.
type Store struct {
	// Room is how much more it may take. Each file costs Overhead besides its blocks.
	Room, Overhead int64

	ctx  context.Context
	path string
	dir  *tree.Dir
	// depot and skip are for Far.
	depot Depot
	skip  func(path string) bool
	// known says which content the upper layers' files had, by their stamps.
	known Known
	// met holds the stamps of known that this work has come across.
	met map[tree.Stamp]bool
	// added holds, by the inode that it came from, what this work has stored.
	added map[[2]uint64]addition
	// capturing says that a file's earlier content is of a try that has failed.
	capturing bool
}

type addition struct {
	stamp tree.Stamp
	name  string
	cost  int64
}

// Open opens the store at path, which it makes if need be. Its work ends with ctx.
func Open(ctx context.Context, path string) (_ *Store, err error) {
	s := &Store{ctx: ctx, path: path, known: Known{}, met: map[tree.Stamp]bool{}, added: map[[2]uint64]addition{}}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	var list []addition
	// Without the list, files are only copied again.
	if record.Read(path+".known", "known", knownFields(&list)) == nil {
		for _, a := range list {
			s.known[a.stamp] = a.name
		}
	}
	s.dir, err = tree.Open(path, tree.Never)
	return s, err
}

func knownFields(list *[]addition) func(*record.Codec) {
	return func(c *record.Codec) {
		record.List(c, list, func(c *record.Codec, a *addition) {
			record.Stamp(c, &a.stamp)
			record.Text(c, &a.name)
		})
	}
}

// Close releases the store's descriptor.
func (s *Store) Close() { s.dir.Close() }

// Holds reports whether the file that had this stamp had the entry's content.
func (s *Store) Holds(stamp tree.Stamp, e *Entry) bool {
	return e.Info().IsRegular() && s.known[stamp] == e.Data
}

// Remember saves what is known of the files that this work has met, and of
// those with the further stamps. Call it once their content is sure to stay.
func (s *Store) Remember(further []tree.Stamp) error {
	for _, stamp := range further {
		s.met[stamp] = true
	}
	var list []addition
	for stamp := range s.met {
		if name := s.known[stamp]; name != "" {
			list = append(list, addition{stamp: stamp, name: name})
		}
	}
	return record.Write(s.path+".known", record.Encode("known", knownFields(&list)), false)
}

func (s *Store) learn(stamp tree.Stamp, name string) {
	// Without a ctime, a file can change and keep its stamp.
	if stamp.Ctime != 0 {
		s.known[stamp], s.met[stamp] = name, true
	}
}

// Spend takes room, if there is enough.
func (s *Store) Spend(bytes int64) error {
	if bytes > s.Room {
		return ErrFull
	}
	s.Room -= bytes
	return nil
}

// Add stores the content of an open file, unless it is there, and gives its name.
func (s *Store) Add(src *os.File, info tree.Info) (string, error) {
	if s.depot != nil {
		return s.send(src, info)
	}
	stamp, inode := info.Stamp(), [2]uint64{info.Dev, info.Ino}
	if name := s.known[stamp]; name != "" {
		if there, _ := s.dir.Stat(name); there.Exists() {
			s.met[stamp] = true
			return name, nil
		}
	}
	if earlier, ok := s.added[inode]; ok && earlier.stamp == stamp && stamp.Ctime == 0 {
		return earlier.name, nil
	} else if ok && s.capturing {
		s.drop(inode)
	}
	a := addition{stamp, rand.Text(), min(info.Size+4095, info.Allocated) + s.Overhead}
	if err := s.Spend(a.cost); err != nil {
		return "", err
	}
	dst, err := s.dir.Create(a.name)
	if err != nil {
		return "", err
	}
	s.added[inode] = a
	// A write to a mapped page moves the file's times only if the page is clean.
	_ = unix.SyncFileRange(int(src.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
	if err := errors.Join(tree.CopyData(dst, src, info.Size), dst.Close()); err != nil {
		return "", err
	}
	sum, err := s.checksum(a.name)
	if err == nil {
		err = unix.Renameat(s.dir.Fd(), a.name, s.dir.Fd(), a.name+"."+sum)
	}
	if err != nil {
		return "", err
	}
	a.name += "." + sum
	s.added[inode] = a
	s.learn(stamp, a.name)
	return a.name, nil
}

func (s *Store) drop(inode [2]uint64) {
	a := s.added[inode]
	delete(s.added, inode)
	delete(s.known, a.stamp)
	if s.dir.RemoveAll(a.name) == nil {
		s.Room += a.cost
	}
}

// Trim removes what this work has stored and the trees do not use.
func (s *Store) Trim(trees ...*Entry) {
	used := Used(nil, trees...)
	for inode, a := range s.added {
		if !used[a.name] {
			s.drop(inode)
		}
	}
}

// Flush has what this work has stored outlast a power cut.
func (s *Store) Flush() (err error) {
	if len(s.added) == 0 {
		return nil
	}
	defer clear(s.added)
	if len(s.added) > fewFiles {
		return unix.Syncfs(s.dir.Fd())
	}
	for _, a := range s.added {
		err = errors.Join(err, record.Flush(s.path+"/"+a.name))
	}
	return errors.Join(err, unix.Fsync(s.dir.Fd()))
}

// Used adds to a set, which may be nil, the contents that the trees use.
func Used(set map[string]bool, trees ...*Entry) map[string]bool {
	if set == nil {
		set = map[string]bool{}
	}
	for _, root := range trees {
		for e := range root.All() {
			if e.Info().IsRegular() {
				set[e.Data] = true
			}
		}
	}
	return set
}

// Collect removes every content that is not used.
func (s *Store) Collect(used map[string]bool) error {
	entries, err := os.ReadDir(s.path)
	for _, e := range entries {
		if used[e.Name()] {
			continue
		}
		if failure := os.Remove(s.path + "/" + e.Name()); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}
