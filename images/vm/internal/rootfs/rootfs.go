// Package rootfs makes a guest's root file system from a tar stream, without
// root and without mounting anything.
package rootfs

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/Microsoft/hcsshim/ext4/tar2ext4"
)

// empty lists the folders that are always there, with nothing in them.
var empty = []tar.Header{
	{Name: "dev", Mode: 0o755},
	{Name: "home", Mode: 0o755},
	{Name: "proc", Mode: 0o555},
	{Name: "sys", Mode: 0o555},
	{Name: "tmp", Mode: 0o1777},
	{Name: "var/tmp", Mode: 0o1777},
}

// dropped has patterns for what is left out, with all below it.
var dropped = []string{
	"run",
	// Secrets and identities, which every machine would share.
	"etc/shadow", "etc/shadow-", "etc/gshadow", "etc/gshadow-", "etc/passwd-", "etc/group-", "etc/security/opasswd",
	"etc/machine-id", "var/lib/dbus/machine-id", "etc/ssh/ssh_host_*", "etc/ssl/private/*",
	// What tells of the host that built it.
	"etc/hostname", "etc/resolv.conf", "etc/apt/sources.list", "etc/apt/sources.list.d/*",
	"etc/apt/apt.conf.d/*mmdebstrap", "etc/apt/auth.conf*", "var/log/*.log", "var/log/apt",
	// Bulk.
	"usr/share/doc/*", "usr/share/info/*", "usr/share/lintian", "usr/share/locale/*", "usr/share/man/*",
	"var/cache/apt", "var/cache/debconf/*-old", "var/lib/apt/lists", "var/lib/dpkg/*-old",
}

// Write makes a read-only ext4 image of the tree in the tar stream r.
func Write(image *os.File, r io.Reader) error {
	filtered, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.CloseWithError(filter(tar.NewWriter(w), tar.NewReader(r)))
	}()
	err := tar2ext4.ConvertTarToExt4(filtered, image)
	_ = filtered.Close() // Ends the filter if the conversion gave up.
	<-done
	if err == nil {
		err = padInodeBitmaps(image)
	}
	if err != nil {
		return fmt.Errorf("write the ext4 image: %w", err)
	}
	return nil
}

func filter(w *tar.Writer, r *tar.Reader) error {
	for {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if h.Name = clean(h.Name); !kept(h.Name) {
			continue
		}
		if h.Typeflag == tar.TypeLink {
			h.Linkname = clean(h.Linkname)
		}
		h.Mode &^= 0o6000
		// Times must not be rounded: Python compares its sources' with those in its .pyc files.
		h.Format = tar.FormatPAX
		if err := w.WriteHeader(h); err != nil {
			return fmt.Errorf("%s: %w", h.Name, err)
		}
		if _, err := io.Copy(w, r); err != nil {
			return err
		}
	}
	for _, h := range empty {
		h.Typeflag, h.ModTime = tar.TypeDir, time.Now()
		if err := w.WriteHeader(&h); err != nil {
			return err
		}
	}
	return w.Close()
}

func clean(name string) string { return strings.TrimPrefix(path.Clean("/"+name), "/") }

func kept(name string) bool {
	if name == "" { // The root is there already.
		return false
	}
	for ; name != "."; name = path.Dir(name) {
		matches := func(pattern string) bool {
			ok, _ := path.Match(pattern, name)
			return ok
		}
		if slices.ContainsFunc(dropped, matches) || slices.ContainsFunc(empty, func(h tar.Header) bool { return h.Name == name }) {
			return false
		}
	}
	return true
}
