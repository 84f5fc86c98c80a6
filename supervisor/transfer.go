package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/tool"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// tidyTime bounds removing what a failed upload left.
const tidyTime = 10 * time.Second

var errStalled = errors.New("stalled")

// Upload writes r to a file in the sandbox, and makes its parent folders. To
// the policy it is a Write. Unless the result is OK, the old file is as it was.
// It does not wait for a read that blocks, unless a person is to be asked.
func (s *Session) Upload(ctx context.Context, id, path string, r io.Reader, executable bool) Result {
	content := &uploaded{Reader: r}
	defer content.close()
	return s.pipeline(ctx, uploadTask(FileCall{ID: id, FileManage: sandbox.FileManage{Path: path}}, content, executable))
}

func uploadTask(c FileCall, content *uploaded, executable bool) task {
	return transferTask(c.ID, "Write", tool.Transfer{Path: c.Path, Upload: true, Executable: executable}, content,
		func(ctx context.Context, run *run, in tool.Transfer) {
			c.From = content.Reader
			run.upload(ctx, in, c)
		})
}

// Download copies a file in the sandbox to w. To the policy it is a Read.
// Nothing is written unless the file could be opened, and the copy is whole
// only if the result is OK. It does not wait long for a write that blocks.
func (s *Session) Download(ctx context.Context, id, path string, w io.Writer) Result {
	return s.pipeline(ctx, downloadTask(FileCall{ID: id, FileManage: sandbox.FileManage{Path: path}, Into: w}))
}

func downloadTask(c FileCall) task {
	return transferTask(c.ID, "Read", tool.Transfer{Path: c.Path, Download: true}, nil,
		func(ctx context.Context, run *run, in tool.Transfer) { run.download(ctx, in, c) })
}

func transferTask(id, name string, in tool.Transfer, content *uploaded, do func(context.Context, *run, tool.Transfer)) task {
	t := task{id: id, call: policy.Call{Tool: name, Path: in.Path}, input: in.JSON}
	if _, t.invalid = tool.ParseTransfer(in.JSON()); !utf8.ValidString(in.Path) {
		t.invalid = errors.New("the path is not valid UTF-8")
	}
	t.do = func(ctx context.Context, r *run) { do(ctx, r, in) }
	if content != nil {
		t.pin = func(_ context.Context, r *run) (json.RawMessage, error) { return content.pin(r.session.sup, in) }
	}
	t.rewrite = func(input json.RawMessage) task {
		other, err := tool.ParseTransfer(input)
		if err != nil {
			return task{invalid: err}
		}
		in := in
		in.Path = other.Path
		return transferTask(id, name, in, content, do)
	}
	return t
}

// A flow follows the caller's side of a transfer.
type flow struct {
	stall    *time.Timer
	patience time.Duration
	bytes    atomic.Int64
	failure  atomic.Pointer[error]
}

// watchFlow gives a context that ends once no byte has moved for as long as a call may take.
func (r *run) watchFlow(ctx context.Context) (_ context.Context, _ *flow, end func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	f := &flow{stall: time.AfterFunc(r.limits.Timeout, func() { cancel(errStalled) }), patience: r.limits.Timeout}
	return ctx, f, func() {
		f.stall.Stop()
		cancel(nil)
	}
}

func (f *flow) moved(n int, err error) (int, error) {
	if n > 0 {
		f.bytes.Add(int64(n))
		f.stall.Reset(f.patience)
	}
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped one is a failure.
		f.failure.Store(&err)
	}
	return n, err
}

// blame puts the caller's own failure in the place of what the sandbox made of it.
func (r *run) blame(f *flow, what string) {
	if err := f.failure.Load(); err != nil && r.result.Status != Cancelled && r.result.Status != Timeout {
		r.text = ""
		r.fail(fmt.Errorf("%s: %w", what, *err))
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (r *run) upload(ctx context.Context, in tool.Transfer, c FileCall) {
	ctx, f, end := r.watchFlow(ctx)
	defer end()
	upload := sandbox.FileUpload{Path: in.Path, Executable: in.Executable, Labels: c.Labels, Staging: fmt.Sprintf(".cordon-%016x", rand.Uint64())}
	reply := r.serveFile(ctx, sandbox.FileRequest{Upload: &upload, AsRoot: c.AsRoot, In: readerFunc(func(p []byte) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		return f.moved(c.From.Read(p))
	})})
	if r.result.Status == OK {
		return
	}
	if r.blame(f, "read the upload"); f.bytes.Load() > r.limits.Disk {
		r.note("The upload is larger than the disk limit of %s (--disk).", size(r.limits.Disk))
	}
	if reply.Text == "" { // The worker was killed before it could tidy up.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTime)
		defer cancel()
		upload.Abandon = true
		if _, err := r.placement.box.File(ctx, sandbox.Place{Dir: r.dir}, sandbox.FileRequest{Upload: &upload, AsRoot: c.AsRoot}); err != nil {
			r.note("A part of the upload may be left in a file named %s.", upload.Staging)
		}
	}
}

func (r *run) download(ctx context.Context, in tool.Transfer, c FileCall) {
	ctx, f, end := r.watchFlow(ctx)
	defer end()
	ctx, gate := r.session.floodGate(ctx)
	r.serveFile(ctx, sandbox.FileRequest{Download: &sandbox.FileDownload{Path: in.Path}, AsRoot: c.AsRoot, Out: gate(writerFunc(func(p []byte) (int, error) {
		return f.moved(c.Into.Write(p))
	}))})
	if f.failure.Load() != nil && r.result.Status == Error {
		r.result.Notes = r.result.Notes[:len(r.result.Notes)-1] // Of the worker's broken pipe.
	}
	if r.blame(f, "write the download"); r.result.Status == OK {
		r.text = fmt.Sprintf("Read %d bytes of %s.", f.bytes.Load(), in.Path)
	}
}
