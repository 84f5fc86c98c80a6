package fleet

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/snappy"
	"golang.org/x/sync/errgroup"

	"github.com/cordon-run/cordon/vfs"
)

// A content's name is the content itself if that is short, and otherwise the digests of its chunks.
// A chunk is at contents.chunk.DIGEST, as a Snappy block. Its marker, at contents.used.DIGEST, holds the chunk's
// number and is written again by whoever comes to need it, which keeps a sweep away.

const (
	chunkSize = 512 << 10
	maxShort  = 512
	// The first byte of a name says which kind it is.
	shortName, chunkedName = "=", "#"
	// parallel is how many chunks are on their way at once.
	parallel = 16
	// A marker is written again once it is renewAge old, and a sweep spares it until sweepAge.
	renewAge = 20 * time.Minute
	sweepAge = time.Hour
)

type digest = [sha256.Size]byte

// recentChunks are those whose markers this process knows to be young.
type recentChunks struct {
	mu     sync.Mutex
	since  time.Time
	chunks map[digest]bool
}

func (r *recentChunks) has(d digest) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.since) > renewAge || len(r.chunks) > 1<<20 {
		r.since, r.chunks = time.Now(), map[digest]bool{}
	}
	return r.chunks[d]
}

func (r *recentChunks) add(d digest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.chunks[d] = true
}

// A depot is for one piece of work.
type depot struct {
	*Node
	sending *errgroup.Group
	sent    map[digest]bool
	buffer  []byte
}

// Depot returns one, for a single goroutine.
func (n *Node) Depot() vfs.Depot { return &depot{Node: n} }

func (n *Node) chunkSubject(kind string, d digest) string {
	return n.subject("contents", kind, fmt.Sprintf("%x", d))
}

func (d *depot) Put(ctx context.Context, content io.Reader) (string, error) {
	if d.sending == nil {
		d.sending, d.sent = new(errgroup.Group), map[digest]bool{}
		d.sending.SetLimit(parallel)
	}
	if d.buffer == nil {
		d.buffer = make([]byte, chunkSize)
	}
	name := []byte(chunkedName)
	for {
		size, err := io.ReadFull(content, d.buffer)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return "", err
		}
		if len(name) == 1 && size <= maxShort {
			return shortName + string(d.buffer[:size]), nil
		}
		if size > 0 {
			sum := sha256.Sum256(d.buffer[:size])
			if name = append(name, sum[:]...); !d.sent[sum] && !d.recent.has(sum) {
				chunk := slices.Clone(d.buffer[:size])
				d.sent[sum] = true
				d.sending.Go(func() error { return d.send(ctx, sum, chunk) })
			}
		}
		if size < chunkSize || ctx.Err() != nil {
			return string(name), ctx.Err()
		}
	}
}

func (d *depot) Flush(context.Context) error {
	sending := d.sending
	if d.sending = nil; sending == nil {
		return nil
	}
	return sending.Wait()
}

// send uploads a chunk, unless the fleet has it.
func (n *Node) send(ctx context.Context, sum digest, chunk []byte) error {
	subject := n.chunkSubject("used", sum)
	marker, err := n.contents.last(ctx, subject)
	if err != nil {
		return err
	}
	there := marker != nil && len(marker.Data) > 0
	if there && time.Since(marker.Time) > renewAge {
		_, err := n.contents.addAfter(ctx, message(subject, marker.Data), subject, marker.Sequence)
		there = err == nil
	}
	if !there {
		seq, err := n.contents.add(ctx, message(n.chunkSubject("chunk", sum), snappy.Encode(nil, chunk)))
		if err == nil {
			_, err = n.contents.add(ctx, message(subject, strconv.AppendUint(nil, seq, 10)))
		}
		if err != nil {
			return err
		}
	}
	n.recent.add(sum)
	return nil
}

// chunksOf lists none for a short content.
func chunksOf(name string) (chunks []digest) {
	if rest, ok := strings.CutPrefix(name, chunkedName); ok {
		for ; len(rest) >= sha256.Size; rest = rest[sha256.Size:] {
			chunks = append(chunks, digest([]byte(rest[:sha256.Size])))
		}
	}
	return chunks
}

func (d *depot) Get(ctx context.Context, name string, into io.Writer) error {
	if short, ok := strings.CutPrefix(name, shortName); ok {
		_, err := io.WriteString(into, short)
		return err
	}
	var last digest
	var chunk []byte
	for _, sum := range chunksOf(name) {
		var err error
		if sum != last { // As with the holes of a sparse file.
			last = sum
			chunk, err = d.fetch(ctx, sum)
		}
		if err == nil {
			_, err = into.Write(chunk)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) fetch(ctx context.Context, sum digest) ([]byte, error) {
	// Any copy of the stream may answer, and one may be a moment behind.
	for deadline := time.Now().Add(tryTime); ; time.Sleep(20 * time.Millisecond) {
		m, err := n.contents.last(ctx, n.chunkSubject("chunk", sum))
		if err != nil {
			return nil, err
		}
		if m == nil && time.Now().After(deadline) {
			return nil, fmt.Errorf("the fleet has lost the content %x", sum)
		} else if m == nil {
			continue
		}
		if size, err := snappy.DecodedLen(m.Data); err == nil && size <= chunkSize {
			if chunk, err := snappy.Decode(nil, m.Data); err == nil && sha256.Sum256(chunk) == sum {
				return chunk, nil
			}
		}
		return nil, fmt.Errorf("the fleet's content %x is damaged", sum)
	}
}
