// Package kernel reads Linux kernels and their modules, and writes an initramfs.
package kernel

import (
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/therootcompany/xz"
)

// maxSize leaves room for a kernel with its debugging information.
const maxSize = 1 << 30

// A Kernel is what a VMM can load.
type Kernel struct {
	ELF []byte
	// Release is what "uname -r" prints.
	Release string
}

// Read reads an x86-64 vmlinux or bzImage.
func Read(path string) (Kernel, error) {
	data, err := readFile(path)
	if err != nil {
		return Kernel{}, err
	}
	k, err := parse(data)
	if err != nil {
		return Kernel{}, fmt.Errorf("%s is not an x86-64 Linux kernel (a vmlinux or a bzImage): %w", path, err)
	}
	return k, nil
}

func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxSize:
		return nil, fmt.Errorf("%s is over 1 GiB; strip it", path)
	}
	return os.ReadFile(path)
}

var banner = regexp.MustCompile(`Linux version ([0-9]+\.[0-9]+[!-~]*) \(`)

func parse(data []byte) (_ Kernel, err error) {
	if len(data) > 0x250 && string(data[0x202:0x206]) == "HdrS" {
		if data, err = unpack(data); err != nil {
			return Kernel{}, err
		}
	}
	if !bytes.HasPrefix(data, []byte(elf.ELFMAG)) {
		return Kernel{}, errors.New("it begins like neither")
	}
	f, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return Kernel{}, fmt.Errorf("it is damaged or cut short: %w", err)
	}
	if f.Machine != elf.EM_X86_64 || f.Class != elf.ELFCLASS64 {
		return Kernel{}, fmt.Errorf("it is built for %v", f.Machine)
	}
	// Unlike any program, a kernel is linked into the top half of the address space.
	high := false
	for _, p := range f.Progs {
		high = high || p.Type == elf.PT_LOAD && p.Vaddr >= 1<<63
	}
	match := banner.FindSubmatch(data)
	if !high || match == nil {
		return Kernel{}, errors.New("it is some other ELF file")
	}
	return Kernel{ELF: data, Release: string(match[1])}, nil
}

// unpack returns a bzImage's payload. The offsets are in Linux's Documentation/arch/x86/boot.rst.
func unpack(image []byte) ([]byte, error) {
	start := (int64(image[0x1f1])+1)*512 + int64(binary.LittleEndian.Uint32(image[0x248:]))
	end := start + int64(binary.LittleEndian.Uint32(image[0x24c:]))
	if end > int64(len(image)) || end-start < 4 {
		return nil, errors.New("it is cut short")
	}
	payload := image[start:end]
	// The unpacked length follows the stream, but for gzip's, which ends with it anyway.
	if !bytes.HasPrefix(payload, []byte(gzipMagic)) {
		payload = payload[:len(payload)-4]
	}
	return decompress(payload)
}

const gzipMagic = "\x1f\x8b"

func decompress(data []byte) ([]byte, error) {
	has := func(magic string) bool { return bytes.HasPrefix(data, []byte(magic)) }
	var (
		r   io.Reader = bytes.NewReader(data)
		err error
	)
	switch {
	case has(elf.ELFMAG):
		return data, nil
	case has(gzipMagic):
		r, err = gzip.NewReader(r)
	case has("\x02\x21\x4c\x18"):
		r = lz4.NewReader(r)
	case has("\xfd7zXZ\x00"):
		r, err = xz.NewReader(r, 1<<28)
	case has("\x28\xb5\x2f\xfd"):
		var z *zstd.Decoder
		if z, err = zstd.NewReader(r); err == nil {
			defer z.Close()
		}
		r = z
	default:
		return nil, errors.New("it is compressed with none of gzip, lz4, xz and zstd")
	}
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(r, maxSize+1))
	}
	if err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	if len(data) > maxSize {
		return nil, errors.New("it unpacks to over 1 GiB")
	}
	return data, nil
}
