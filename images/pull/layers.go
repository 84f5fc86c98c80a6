package pull

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"fmt"
	"io"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/therootcompany/xz"
)

const (
	parallelLayers = 4
	// maxWindow bounds the memory that a compressed stream may ask for.
	maxWindow = 256 << 20
)

// eachLayer gives the layers to use in order, while it gets the later ones.
func eachLayer(ctx context.Context, from source, layers []v1.Descriptor, use func(context.Context, int, io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	fail := func(i int, err error) { cancel(fmt.Errorf("layer %d of %d: %w", i+1, len(layers), err)) }
	todo, ready := make(chan int, len(layers)), make([]chan io.ReadCloser, len(layers))
	for i := range layers {
		ready[i] = make(chan io.ReadCloser, 1)
		todo <- i
	}
	close(todo)
	var workers sync.WaitGroup
	for range parallelLayers {
		workers.Go(func() {
			for i := range todo {
				blob, err := from.layer(ctx, layers[i])
				if err != nil {
					fail(i, err)
					return
				}
				ready[i] <- blob
			}
		})
	}
	defer func() {
		cancel(nil)
		workers.Wait()
		for _, unused := range ready {
			if len(unused) > 0 {
				(<-unused).Close()
			}
		}
	}()
	for i := 0; i < len(layers) && ctx.Err() == nil; i++ {
		select {
		case blob := <-ready[i]:
			if err := use(ctx, i, blob); err != nil {
				fail(i, err)
			}
			blob.Close()
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// isTar looks at a stream's first block.
func isTar(head []byte) bool { return len(head) > 262 && string(head[257:262]) == "ustar" }

// decompress goes by the content, since media types are often wrong, and archives have none.
func decompress(r io.Reader) (io.ReadCloser, error) {
	in := bufio.NewReaderSize(r, 128<<10)
	head, _ := in.Peek(512) // A failure comes again with the first read.
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch {
	case isTar(head):
	case starts("\x1f\x8b"):
		return gzip.NewReader(in)
	case starts("\x28\xb5\x2f\xfd"), len(head) > 4 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18":
		d, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return d.IOReadCloser(), nil
	case starts("\xfd7zXZ\x00"):
		d, err := xz.NewReader(in, maxWindow)
		return io.NopCloser(d), err
	case starts("BZh"):
		return io.NopCloser(bzip2.NewReader(in)), nil
	}
	return io.NopCloser(in), nil
}

// interruptible ends a long copy when ctx does.
type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, context.Cause(r.ctx)
	}
	return r.Reader.Read(p)
}
