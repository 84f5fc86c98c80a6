package kernel

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// wanted is what a guest needs to reach its disks, its host and its workspace.
var wanted = []string{"virtio_mmio", "virtio_blk", "virtio_console", "vmw_vsock_virtio_transport", "overlay", "fuse", "ext4"}

// forEgress is what capturing connections takes. Without it a guest runs, and has no way out.
var forEgress = []string{"crc32c_generic", "nft_tproxy", "tcp_diag"}

// A Module is an uncompressed .ko file.
type Module struct {
	Name string
	Data []byte
}

var moduleFile = regexp.MustCompile(`([\w-]+)\.ko(\.gz|\.xz|\.zst)?$`)

// moduleName gives "" for a file that is no module.
func moduleName(path string) string {
	if match := moduleFile.FindStringSubmatch(path); match != nil {
		return canonical(match[1])
	}
	return ""
}

func canonical(name string) string { return strings.ReplaceAll(name, "-", "_") }

type resolver struct {
	dir, release string
	paths        map[string]string
	// settled has the modules that are built in or already taken.
	settled map[string]bool
	order   []Module
}

// Modules returns what a guest needs of the modules below dir, in the order to load them in.
func Modules(dir, release string) ([]Module, error) {
	r := resolver{dir: dir, release: release, paths: map[string]string{}, settled: map[string]bool{}}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		if name := moduleName(path); name != "" {
			r.paths[name] = filepath.Join(dir, path)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the modules in %s: %w", dir, err)
	}
	builtin, err := os.ReadFile(filepath.Join(dir, "modules.builtin"))
	listed := err == nil
	if !listed && len(r.paths) == 0 {
		return nil, fmt.Errorf("%s has no kernel modules; name a folder like /lib/modules/%s", dir, release)
	}
	for _, path := range strings.Fields(string(builtin)) {
		r.settled[moduleName(path)] = true
	}
	for _, name := range wanted {
		if !listed && r.paths[name] == "" { // Only booting will tell.
			continue
		}
		// ext4 asks for its checksum by name, which shows in no "depends".
		if name == "ext4" && !r.settled[name] && r.paths["crc32c_generic"] != "" {
			if err := r.take("crc32c_generic"); err != nil {
				return nil, err
			}
		}
		if err := r.take(name); err != nil {
			return nil, err
		}
	}
	for _, name := range forEgress {
		if r.paths[name] == "" {
			continue
		}
		if err := r.take(name); err != nil {
			return nil, err
		}
	}
	return r.order, nil
}

func (r *resolver) take(name string) error {
	if r.settled[name] {
		return nil
	}
	r.settled[name] = true
	path := r.paths[name]
	if path == "" {
		return fmt.Errorf("a guest needs %s, which is neither built into kernel %s nor a module in %s", name, r.release, r.dir)
	}
	data, info, err := readModule(path)
	if err != nil {
		return fmt.Errorf("%s is not a kernel module: %w", path, err)
	}
	if release, _, _ := strings.Cut(info["vermagic"], " "); release != r.release {
		return fmt.Errorf("%s is for kernel %s, not %s; name the modules that were built with the kernel", path, release, r.release)
	}
	for dependency := range strings.FieldsFuncSeq(info["depends"], func(c rune) bool { return c == ',' }) {
		if err := r.take(canonical(dependency)); err != nil {
			return err
		}
	}
	r.order = append(r.order, Module{Name: name, Data: data})
	return nil
}

func readModule(path string) (data []byte, info map[string]string, err error) {
	if data, err = readFile(path); err != nil {
		return nil, nil, err
	}
	if data, err = decompress(data); err != nil {
		return nil, nil, err
	}
	f, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, nil, err
	}
	section := f.Section(".modinfo")
	if section == nil {
		return nil, nil, errors.New("it has no .modinfo section")
	}
	fields, err := section.Data()
	info = map[string]string{}
	for field := range strings.SplitSeq(string(fields), "\x00") {
		key, value, _ := strings.Cut(field, "=")
		info[key] = value
	}
	return data, info, err
}
