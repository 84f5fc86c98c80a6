package kernel

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/cordon-run/cordon/images/vm/internal/kernel/kerneltest"
)

const release = "6.12.0-test"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func compress(method string, data []byte) []byte {
	var (
		out bytes.Buffer
		w   io.WriteCloser
	)
	switch method {
	case "gzip":
		w = gzip.NewWriter(&out)
	case "zstd":
		w = must(zstd.NewWriter(&out))
	case "lz4":
		legacy := lz4.NewWriter(&out)
		must(0, legacy.Apply(lz4.LegacyOption(true)))
		w = legacy
	}
	must(w.Write(data))
	must(0, w.Close())
	return out.Bytes()
}

func bzImage(payload []byte) []byte {
	image := make([]byte, 3*512+16)
	image[0x1f1] = 2
	copy(image[0x202:], "HdrS")
	binary.LittleEndian.PutUint32(image[0x248:], 16)
	binary.LittleEndian.PutUint32(image[0x24c:], uint32(len(payload)))
	return slices.Concat(image, payload, []byte("the decompressor"))
}

func write(t *testing.T, files map[string][]byte) string {
	dir := t.TempDir()
	for name, data := range files {
		must(0, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(0, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	return dir
}

func TestRead(t *testing.T) {
	// The padding gives lz4 something to compress, and xz's x86 filter calls to rewrite.
	vmlinux := append(kerneltest.Vmlinux(release), bytes.Repeat([]byte("\xe8\x10\x00\x00\x00"), 100)...)
	sized := func(stream []byte) []byte { return binary.LittleEndian.AppendUint32(stream, uint32(len(vmlinux))) }
	files := map[string][]byte{
		"elf":  vmlinux,
		"gzip": bzImage(compress("gzip", vmlinux)),
		"lz4":  bzImage(sized(compress("lz4", vmlinux))),
		"zstd": bzImage(sized(compress("zstd", vmlinux))),
		// From "xz --check=crc32 --x86 --lzma2", as Linux's build runs it.
		"xz": bzImage(sized(must(os.ReadFile("testdata/vmlinux.xz")))),
	}
	dir := write(t, files)
	for name := range files {
		k, err := Read(filepath.Join(dir, name))
		if err != nil || k.Release != release || !bytes.Equal(k.ELF, vmlinux) {
			t.Errorf("%s: release %q, %d of %d bytes, %v", name, k.Release, len(k.ELF), len(vmlinux), err)
		}
	}
}

func TestReadRefuses(t *testing.T) {
	vmlinux := kerneltest.Vmlinux(release)
	patched := func(data []byte, at int, value byte) []byte {
		data = slices.Clone(data)
		data[at] = value
		return data
	}
	packed := compress("gzip", vmlinux)
	for _, c := range []struct {
		name, want string
		data       []byte
	}{
		{"empty", "begins like neither", nil},
		{"text", "begins like neither", bytes.Repeat([]byte("text\n"), 200)},
		{"arm", "EM_AARCH64", patched(vmlinux, 18, 183)},
		{"program", "some other ELF file", patched(vmlinux, 64+23, 0)},
		{"module", "some other ELF file", kerneltest.Module(release, "")},
		{"short-elf", "cut short", vmlinux[:80]},
		{"short-bzimage", "cut short", bzImage(packed)[:3*512+20]},
		{"damaged", "damaged", bzImage(patched(packed, len(packed)-6, ^packed[len(packed)-6]))},
		{"bzip2", "none of gzip", bzImage([]byte("BZh91AY&SY"))},
	} {
		path := filepath.Join(write(t, map[string][]byte{c.name: c.data}), c.name)
		_, err := Read(path)
		if err == nil || !strings.HasPrefix(err.Error(), path+" is not an x86-64 Linux kernel") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
	if _, err := Read(t.TempDir()); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("a folder: %v", err)
	}
}

func moduleTree() map[string][]byte {
	return map[string][]byte{
		"modules.builtin":     []byte("kernel/a/virtio_console.ko\nkernel/a/vmw_vsock_virtio_transport.ko\nkernel/fs/fuse.ko\nkernel/fs/overlay.ko\nkernel/jbd2.ko\n"),
		"a/virtio_mmio.ko.gz": compress("gzip", kerneltest.Module(release, "virtio,virtio-ring")),
		"a/virtio_blk.ko.zst": compress("zstd", kerneltest.Module(release, "virtio")),
		"a/virtio.ko":         kerneltest.Module(release, "virtio_ring"),
		"b/virtio-ring.ko":    kerneltest.Module(release, ""),
		"b/ext4.ko":           kerneltest.Module(release, "jbd2"),
		"b/crc32c_generic.ko": kerneltest.Module(release, ""),
		"b/virtio_net.ko":     kerneltest.Module(release, "virtio"),
	}
}

func TestModulesComeInLoadOrder(t *testing.T) {
	var names []string
	for _, m := range must(Modules(write(t, moduleTree()), release)) {
		names = append(names, m.Name)
		if !bytes.HasPrefix(m.Data, []byte("\x7fELF")) {
			t.Errorf("%s is still compressed", m.Name)
		}
	}
	if got, want := strings.Join(names, " "), "virtio_ring virtio virtio_mmio virtio_blk crc32c_generic ext4"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestModulesRefuses(t *testing.T) {
	for want, spoil := range map[string]func(map[string][]byte){
		"needs virtio_ring, which is neither": func(f map[string][]byte) { delete(f, "b/virtio-ring.ko") },
		"needs ext4, which is neither":        func(f map[string][]byte) { delete(f, "b/ext4.ko") },
		"is for kernel 5.10, not " + release:  func(f map[string][]byte) { f["b/ext4.ko"] = kerneltest.Module("5.10", "") },
		"ext4.ko is not a kernel module":      func(f map[string][]byte) { f["b/ext4.ko"] = kerneltest.Vmlinux(release) },
		"has no kernel modules":               func(f map[string][]byte) { clear(f) },
	} {
		files := moduleTree()
		spoil(files)
		if _, err := Modules(write(t, files), release); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
