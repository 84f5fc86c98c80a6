package pull

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const maxMembers = 100_000

var errNoArchive = errors.New(`it is neither an OCI layout nor an archive from "docker save"; make one with that, or with skopeo's "oci:" or "oci-archive:"`)

// An archive is a source: a folder, or a tar file that is read in place.
type archive struct {
	io.Closer
	folder  *os.Root
	members map[string]member
}

// A member is a file or a link in a tar file.
type member struct {
	content *io.SectionReader
	link    string
}

func (j *job) openArchive(ctx context.Context, name string) (*archive, error) {
	if name == "-" && j.Stdin != nil {
		return j.spool(ctx, j.Stdin)
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, errors.Unwrap(err) // The caller names it.
	}
	head := make([]byte, 512)
	if _, err := f.ReadAt(head, 0); err == nil && isTar(head) {
		return indexTar(f)
	} else if errors.Is(err, syscall.EISDIR) {
		f.Close()
		folder, err := os.OpenRoot(name)
		return &archive{Closer: folder, folder: folder}, err
	}
	defer f.Close()
	return j.spool(ctx, f)
}

// spool copies a compressed file or a pipe, since an archive's index may come last.
func (j *job) spool(ctx context.Context, r io.Reader) (*archive, error) {
	f, err := j.store.Scratch(ctx)
	if err != nil {
		return nil, err
	}
	j.progress.say("Reading the archive")
	// Reading a pipe cannot be called off. Closing f ends the copy when more arrives.
	copied := make(chan error, 1)
	go func() { copied <- j.copyTar(f, r) }()
	select {
	case err = <-copied:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return indexTar(f)
}

func (j *job) copyTar(f *os.File, r io.Reader) error {
	stream, err := decompress(r)
	if err != nil {
		return err
	}
	defer stream.Close()
	head := make([]byte, 512)
	if _, err := io.ReadFull(stream, head); err != nil || !isTar(head) {
		return errNoArchive
	}
	if _, err := io.Copy(f, io.LimitReader(io.MultiReader(bytes.NewReader(head), stream), j.MaxSize)); err != nil {
		return fmt.Errorf("read the archive: %w", err)
	}
	if n, _ := io.ReadFull(stream, head[:1]); n > 0 {
		return fmt.Errorf("the archive passes the size limit of %s; raise it with --max-size", Size(j.MaxSize))
	}
	_, err = f.Seek(0, io.SeekStart)
	return err
}

// indexTar takes over f.
func indexTar(f *os.File) (a *archive, err error) {
	a = &archive{Closer: f, members: map[string]member{}}
	for r, n := tar.NewReader(f), 0; err == nil; n++ {
		var h *tar.Header
		if h, err = r.Next(); errors.Is(err, io.EOF) {
			return a, nil
		} else if n == maxMembers {
			err = fmt.Errorf("it has more than %d members", maxMembers)
		} else if err == nil && len(h.Name)+len(h.Linkname) < 1024 { // No blob has a longer name.
			err = a.note(f, h)
		}
	}
	f.Close()
	return nil, fmt.Errorf("the archive is damaged or cut short: %w", err)
}

func (a *archive) note(f *os.File, h *tar.Header) error {
	name := strings.Clone(path.Join("/", h.Name))
	switch h.Typeflag {
	case tar.TypeReg:
		offset, err := f.Seek(0, io.SeekCurrent)
		a.members[name] = member{content: io.NewSectionReader(f, offset, h.Size)}
		return err
	case tar.TypeSymlink: // Older archives link a layer that comes twice.
		a.members[name] = member{link: path.Join(path.Dir(name), h.Linkname)}
	case tar.TypeLink:
		a.members[name] = member{link: path.Join("/", h.Linkname)}
	}
	return nil
}

// A file is an open member of an archive.
type file struct {
	*io.SectionReader
	io.Closer
}

func (a *archive) open(name string) (file, error) {
	if a.folder == nil {
		m := a.members[path.Join("/", name)]
		for links := 0; m.link != "" && links < 8; links++ {
			m = a.members[m.link]
		}
		if m.content == nil {
			return file{}, fmt.Errorf("%q in the archive: %w", name, fs.ErrNotExist)
		}
		return file{io.NewSectionReader(m.content.Outer()), io.NopCloser(nil)}, nil
	}
	f, err := a.folder.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return file{}, err
	}
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		f.Close()
		return file{}, fmt.Errorf("%q is not a regular file", name)
	}
	return file{io.NewSectionReader(f, 0, info.Size()), f}, nil
}

func (a *archive) read(name string) ([]byte, error) {
	f, err := a.open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readDocument(f)
}

func blobPath(d v1.Descriptor) string { return path.Join("blobs", d.Digest.Algorithm, d.Digest.Hex) }

func (a *archive) manifest(_ context.Context, d v1.Descriptor) ([]byte, error) {
	data, err := a.read(blobPath(d))
	if err != nil {
		return nil, err
	}
	return data, verify(digestOf(data), d.Digest)
}

func (a *archive) config(ctx context.Context, d v1.Descriptor) ([]byte, error) {
	return a.manifest(ctx, d)
}

func (a *archive) layer(ctx context.Context, d v1.Descriptor) (io.ReadCloser, error) {
	f, err := a.open(blobPath(d))
	if err != nil {
		return nil, err
	}
	sum := sha256.New()
	f.SectionReader = io.NewSectionReader(f.SectionReader, 0, d.Size)
	if _, err = io.Copy(sum, interruptible{ctx, io.NewSectionReader(f, 0, d.Size)}); err == nil {
		err = verify(hashOf(sum.Sum(nil)), d.Digest)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
