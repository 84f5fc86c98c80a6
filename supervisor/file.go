package supervisor

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/picture"
)

func (r *run) file(ctx context.Context, request sandbox.FileRequest) {
	ctx, cancel := r.withTimeout(ctx, 0)
	defer cancel()
	var image bytes.Buffer
	if request.Read != nil {
		read := *request.Read
		read.MaxImage, request.Read = picture.MaxBytes, &read
		request.Out = writerFunc(func(p []byte) (int, error) {
			if image.Len()+len(p) > picture.MaxBytes {
				return 0, io.ErrShortWrite
			}
			return image.Write(p)
		})
	}
	if reply := r.serveFile(ctx, request); reply.Image && r.result.Status == OK {
		r.showImage(image.Bytes())
	}
}

func (r *run) serveFile(ctx context.Context, request sandbox.FileRequest) (reply sandbox.FileReply) {
	request.MaxOutput = r.limits.Output
	r.guarded(func(at sandbox.Place) int {
		var err error
		reply, err = r.placement.box.File(ctx, at, request)
		switch {
		case err != nil && ctx.Err() != nil:
			r.stopped(context.Cause(ctx))
		case err != nil:
			r.fail(err)
		case reply.Failed:
			r.result.Status, r.result.NotFound, r.errno = Failed, reply.NotFound, reply.Errno
		}
		r.text = reply.Text
		return 0
	})
	return reply
}

func (r *run) showImage(data []byte) {
	name := r.call.Path
	p, err := picture.Inspect(data)
	if err != nil {
		r.result.Status, r.text = Failed, fmt.Sprintf("cannot show the image %s: %v", name, err)
		return
	}
	blob, err := r.session.sup.store.Put(bytes.NewReader(data), picture.MaxBytes)
	if err != nil {
		r.fail(fmt.Errorf("store the image: %w", err))
		return
	}
	r.session.sup.stored.Store(true)
	r.text = fmt.Sprintf("%s is an image (%s, %d by %d pixels, %d bytes).", name, p.MediaType, p.Width, p.Height, blob.Size)
	r.result.Images = []Artifact{{ID: blob.ID, Path: r.relative(name), Size: blob.Size, SHA256: blob.SHA256, MediaType: p.MediaType}}
}

// relative names a file from the workspace's top, if it is in there.
func (r *run) relative(name string) string {
	if !strings.HasPrefix(name, "~/") {
		name = r.absolute(name)
	}
	for _, root := range append([]string{"/workspace"}, r.session.roots...) {
		name = strings.TrimPrefix(name, root+"/")
	}
	return name
}

func (r *run) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(r.dir, name)
}
