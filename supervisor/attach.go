package supervisor

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/artifact"
	"github.com/cordon-run/cordon/supervisor/internal/egress"
	"github.com/cordon-run/cordon/supervisor/internal/layers"
	"github.com/cordon-run/cordon/supervisor/internal/tool"
	"github.com/cordon-run/cordon/supervisor/internal/upload"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// shortestSecret leaves out values that occur everywhere.
const shortestSecret = 4

// attach copies a file from the sandbox to the store. A fault is the model's, and stops the message.
func (r *run) attach(ctx context.Context, named tool.Attachment, room int64, secrets []string) (a Attachment, fault string) {
	if named.UUID != "" {
		return Attachment{Path: named.Path, Size: named.Size, IsImage: named.IsImage, MediaType: named.MediaType, FileUUID: named.UUID}, ""
	}
	ctx, cancel := r.withTimeout(ctx, 0)
	defer cancel()
	in := &intake{room: min(room, maxArtifactBytes), secrets: secrets}
	in.begin(r.session.sup.store)
	defer in.abort()
	request := sandbox.FileRequest{Download: &sandbox.FileDownload{Path: named.Path, MaxSize: in.room + 1}, Out: in}
	reply, err := r.placement.box.File(ctx, sandbox.Place{Dir: r.dir}, request)
	if err == nil && reply.Failed {
		return a, reply.Text
	}
	a = Attachment{Path: r.relative(named.Path), Size: max(reply.Size, in.size), MediaType: artifact.MediaType(named.Path, in.head), PathValidated: true}
	a.IsImage = upload.IsImage(a.MediaType)
	switch {
	case a.Size > in.room:
		a.fail(upload.Fail("too_large", "a message keeps files of up to %s each and %s in all", size(maxArtifactBytes), size(maxCallBytes)))
	case in.failure != nil:
		a.fail(in.failure)
	case errors.Is(ctx.Err(), context.Canceled):
		a.fail(upload.Aborted())
	case err != nil:
		a.fail(upload.Fail("read_failed", "it could not be read: %v", err))
	default:
		blob, err := in.stored.Commit()
		if r.session.sup.stored.Store(true); err != nil {
			a.fail(notStored(err))
		} else {
			a.Artifact, a.Size = blob.ID, blob.Size
		}
	}
	return a, ""
}

func (a *Attachment) fail(f *upload.Failure) { a.Reason, a.UploadError = f.Reason, f.Words }

func notStored(err error) *upload.Failure {
	return upload.Fail("not_stored", "it could not be stored: %v", err)
}

// An intake receives an attachment's bytes, and stops at a secret or when there is no more room.
type intake struct {
	room    int64
	secrets []string
	stored  *artifact.Writer
	size    int64
	// head tells the media type, and seam is the end so far, where a secret may have begun.
	head, seam []byte
	failure    *upload.Failure
}

func (in *intake) begin(store *artifact.Store) {
	var err error
	if in.stored, err = store.Create(); err != nil {
		in.failure = notStored(err)
	}
}

func (in *intake) abort() {
	if in.stored != nil {
		in.stored.Abort()
	}
}

func (in *intake) Write(p []byte) (int, error) {
	in.head = append(in.head, p[:min(len(p), 512-len(in.head))]...)
	if in.size += int64(len(p)); in.size > in.room || in.failure != nil {
		return 0, io.ErrShortWrite
	}
	if in.findsSecret(p) {
		in.failure = upload.Fail("contains_secret", "it holds the value of a secret of the policy's")
	} else if _, err := in.stored.Write(p); err != nil {
		in.failure = notStored(err)
	}
	if in.failure != nil {
		return 0, in.failure
	}
	return len(p), nil
}

func (in *intake) findsSecret(p []byte) bool {
	if len(in.secrets) == 0 {
		return false
	}
	in.seam = append(in.seam, p...)
	longest := 0
	for _, secret := range in.secrets {
		if bytes.Contains(in.seam, []byte(secret)) {
			return true
		}
		longest = max(longest, len(secret))
	}
	in.seam = slices.Delete(in.seam, 0, max(len(in.seam)-longest, 0))
	return false
}

// secretValues are those of a policy's secrets and upload tokens.
func secretValues(state *layers.State) (values []string) {
	for _, layer := range state.Layers() {
		for _, secret := range append(layer.Secrets, policy.Secret{FromEnv: layer.Delivery.TokenEnv}) {
			// What cannot be read cannot be used either.
			if value, _ := egress.Value(secret); len(value) >= shortestSecret {
				values = append(values, value)
			}
		}
	}
	return values
}

// MediaType tells a file's type from its name and its first bytes.
func MediaType(name string, content []byte) string {
	return artifact.MediaType(name, content[:min(len(content), 512)])
}

// StoreArtifact adds a file from elsewhere to the store. Its type follows from its name and its first bytes.
func (s *Supervisor) StoreArtifact(name string, content io.Reader) (Artifact, error) {
	in := &intake{room: maxArtifactBytes}
	in.begin(s.store)
	defer in.abort()
	if _, err := io.Copy(in, content); in.failure != nil {
		return Artifact{}, in.failure
	} else if in.size > in.room {
		return Artifact{}, artifact.ErrTooLarge
	} else if err != nil {
		return Artifact{}, err
	}
	blob, err := in.stored.Commit()
	if err != nil {
		return Artifact{}, err
	}
	return Artifact{ID: blob.ID, Path: name, Size: blob.Size, SHA256: blob.SHA256, MediaType: artifact.MediaType(name, in.head)}, s.store.Prune()
}
