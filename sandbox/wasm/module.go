package wasm

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
	"github.com/cordon-run/cordon/vfs"
)

const (
	notRunnable = 126
	notFound    = 127

	maxModuleSize = 256 << 20
	maxHashes     = 256
)

var errTooLarge = &complaint{notRunnable, "is larger than 256 MiB, the most that a module can be"}

// A version tells a file's contents from all that it has had before.
type version struct {
	dev, ino           uint64
	size, mtime, ctime int64
}

// settled reports whether a further change would give the file another version.
// File systems' clocks are coarse.
func (v version) settled() bool {
	tick := 50 * time.Millisecond
	if v.ctime%1e9 == 0 {
		tick = 3 * time.Second
	}
	return time.Since(time.Unix(0, v.ctime)) > tick
}

// openModule returns a descriptor for the caller to close.
func (c *call) openModule(dir string) (fd int, v version, err error) {
	if name := c.Args[0]; c.Module != nil {
		fd, err = unix.Open(c.Module.Path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	} else {
		if !path.IsAbs(name) {
			name = dir + "/" + name
		}
		f, failure := c.changer.Open(name, unix.O_RDONLY)
		if fd, err = f.FD, failure; err == nil && fd < 0 {
			return -1, v, &complaint{notRunnable, "is a folder, not a WebAssembly module"}
		}
	}
	switch missing := errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR); {
	case missing && c.Module != nil:
		return -1, v, &complaint{notFound, "was not found: the host has no " + c.Module.Path}
	case missing:
		return -1, v, &complaint{notFound, "was not found from " + dir + "; the wasm tier runs a module by its path, and has no programs of its own"}
	case err != nil && !errors.Is(err, unix.ENXIO):
		return -1, v, &complaint{notRunnable, "cannot be read: " + err.Error()}
	}
	var st unix.Stat_t
	switch {
	case err != nil || unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG:
		err = &complaint{notRunnable, "is not a regular file, and so no WebAssembly module"}
	case st.Size > maxModuleSize:
		err = errTooLarge
	}
	if err != nil && fd >= 0 {
		unix.Close(fd)
	}
	return fd, version{st.Dev, st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano()}, err
}

// A snapshot is a copy of a module, which cannot change between being hashed and being compiled.
type snapshot struct {
	*os.File
	hash link.Hash
	size int64
}

func takeSnapshot(module io.Reader) (s snapshot, err error) {
	head := make([]byte, 512)
	n, err := io.ReadFull(module, head)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return s, &complaint{notRunnable, "cannot be read: " + err.Error()}
	} else if what := misfit(head[:n]); what != "" {
		return s, &complaint{notRunnable, what}
	}
	fd, err := unix.MemfdCreate("module", unix.MFD_CLOEXEC)
	if err != nil {
		return s, fmt.Errorf("copy the module: %w", err)
	}
	s.File = os.NewFile(uintptr(fd), "module")
	sum := sha256.New()
	s.size, err = io.Copy(io.MultiWriter(s.File, sum), io.LimitReader(io.MultiReader(bytes.NewReader(head[:n]), module), maxModuleSize+1))
	if sum.Sum(s.hash[:0]); s.size > maxModuleSize {
		err = errTooLarge
	}
	if err != nil {
		s.Close()
	}
	return s, err
}

// misfit says what a file that begins so is, unless it is a module.
func misfit(head []byte) string {
	const not = ", not a WebAssembly module"
	text := string(head)
	switch trimmed := strings.TrimSpace(text); {
	case strings.HasPrefix(text, "\x00asm\x01\x00\x00\x00"):
		return ""
	case strings.HasPrefix(text, "\x00asm") && len(text) >= 8 && text[6] == 1:
		return "is a component, as WASI preview 2 has them; this tier runs preview 1 modules, so build it for wasm32-wasip1"
	case strings.HasPrefix(text, "\x00asm"):
		return "is cut short, or of an unknown version of WebAssembly"
	case text == "":
		return "is empty" + not
	case strings.HasPrefix(text, "\x7fELF"):
		return "is a Linux program (ELF)" + not + "; run it in another tier, or build it for wasm32-wasip1"
	case strings.HasPrefix(text, "#!"):
		return "is a script" + not + "; run it in another tier"
	case strings.HasPrefix(trimmed, "(module"), strings.HasPrefix(trimmed, "(component"), strings.HasPrefix(trimmed, ";;"), strings.HasPrefix(trimmed, "(;"):
		return "is WebAssembly text (WAT); make a binary module of it, as wat2wasm does"
	case strings.HasPrefix(text, "version https://git-lfs"):
		return "is a Git LFS pointer" + not + "; fetch it with git lfs pull"
	}
	return fmt.Sprintf("is not a WebAssembly module: it begins with %.12q", text)
}

// folderLayers shows host folders read-only, without the hidden paths in them.
func folderLayers(folders map[string]string, hidden []string) (layers []vfs.Layer, err error) {
	for at, host := range folders {
		l := vfs.Layer{Access: vfs.ReadOnly, Mounts: []vfs.Mount{{At: at}}}
		if l.Source, err = filepath.EvalSymlinks(host); err != nil {
			return nil, err
		}
		for _, name := range hidden {
			if rel, inside := strings.CutPrefix(name, strings.TrimSuffix(l.Source, "/")+"/"); inside {
				l.Hidden = append(l.Hidden, rel)
			}
		}
		layers = append(layers, l)
	}
	return layers, nil
}
