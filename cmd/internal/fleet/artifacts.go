package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// artifactAge is how long an artifact is kept after it was last made, as on one machine.
const artifactAge = 7 * 24 * time.Hour

func (n *Node) artifactSubject(id string) string {
	return n.subject("contents", "artifact", fmt.Sprintf("%x", id))
}

// ShareArtifact returns once any member can fetch it.
func (n *Node) ShareArtifact(ctx context.Context, id string, content io.Reader) error {
	to := n.Depot()
	name, err := to.Put(ctx, content)
	if failure := to.Flush(ctx); err != nil || failure != nil {
		return fmt.Errorf("share the artifact %s: %w", id, errors.Join(err, failure))
	}
	_, err = n.contents.add(ctx, message(n.artifactSubject(id), []byte(name)))
	return err
}

// FetchArtifact writes one that was shared.
func (n *Node) FetchArtifact(ctx context.Context, id string, into io.Writer) error {
	// Any copy of the stream may answer, and one may be a moment behind.
	for try := 0; try < 10; try++ {
		m, err := n.contents.last(ctx, n.artifactSubject(id))
		if err != nil {
			return err
		} else if m != nil {
			return n.Depot().Get(ctx, string(m.Data), into)
		}
		time.Sleep(20 * time.Millisecond)
	}
	return fmt.Errorf("the fleet no longer has the artifact %.100s", id)
}
