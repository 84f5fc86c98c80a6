package firecracker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/firecracker-microvm/firecracker-go-sdk/client/models"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/operations"
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/microvm/internal/vmm"
)

// The files of a snapshot.
const (
	stateFile  = "state"
	memoryFile = "memory"
)

const (
	maxState = 16 << 20
	pageSize = 4096
)

func (m *machine) Save(ctx context.Context, dir string) error {
	if !m.config.Template {
		return errors.New("save the machine: it was not started as a template")
	}
	if err := m.dump(ctx); err != nil {
		return m.explain(ctx, "save the machine", err)
	}
	memory := int64(m.config.MemoryMiB) << 20
	if err := m.export(ctx, stateFile, dir, 1, maxState); err != nil {
		return fmt.Errorf("save the machine's state: %w", err)
	}
	if err := m.export(ctx, memoryFile, dir, memory, memory); err != nil {
		return fmt.Errorf("save the machine's memory: %w", err)
	}
	return nil
}

// dump pauses the machine, and has the monitor write a snapshot to its own folder.
func (m *machine) dump(ctx context.Context) error {
	api := m.api()
	if _, err := api.PatchVM(operations.NewPatchVMParamsWithContext(ctx).WithBody(&models.VM{State: new(models.VMStatePaused)})); err != nil {
		return err
	}
	// The pages written since boot are all there is, and far fewer than the whole.
	kind := models.SnapshotCreateParamsSnapshotTypeDiff
	if m.config.Snapshot != "" {
		kind = models.SnapshotCreateParamsSnapshotTypeFull
	}
	_, err := api.CreateSnapshot(operations.NewCreateSnapshotParamsWithContext(ctx).WithBody(&models.SnapshotCreateParams{
		SnapshotType: kind, SnapshotPath: new(vmm.WorkDir + "/" + stateFile), MemFilePath: new(vmm.WorkDir + "/" + memoryFile),
	}))
	return err
}

// export copies a file of the monitor's, whose size must be within bounds, to a new one in dir.
func (m *machine) export(ctx context.Context, name, dir string, least, most int64) error {
	m.folder.RLock()
	node, err := vmm.Find(m.Process, name, 0)
	m.folder.RUnlock()
	if err != nil {
		return err
	}
	defer node.Close()
	from, err := os.Open(vmm.PathOf(node))
	if err != nil {
		return err
	}
	defer from.Close()
	info, err := from.Stat()
	if err != nil {
		return err
	}
	if size := info.Size(); size < least || size > most {
		return fmt.Errorf("the file has %d bytes, which is not from %d to %d", size, least, most)
	}
	to, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	// Whatever the umask, since a jailed monitor reads it as a stranger.
	return errors.Join(copySparse(ctx, to, from, info.Size()), to.Chmod(0o444), to.Sync(), to.Close())
}

// copySparse leaves a hole for each page of zeros.
func copySparse(ctx context.Context, to, from *os.File, size int64) error {
	buffer := make([]byte, 256*pageSize)
	for offset := int64(0); ctx.Err() == nil; {
		next, err := from.Seek(offset, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) || next >= size {
			return to.Truncate(size)
		} else if err != nil {
			return err
		}
		chunk := buffer[:min(int64(len(buffer)), size-next)]
		if _, err := from.ReadAt(chunk, next); err != nil {
			return err
		}
		if err := writeNonzero(to, chunk, next); err != nil {
			return err
		}
		offset = next + int64(len(chunk))
	}
	return context.Cause(ctx)
}

// writeNonzero writes each run of pages that hold something.
func writeNonzero(to *os.File, data []byte, offset int64) error {
	var zeros [pageSize]byte
	for start := 0; start < len(data); {
		end := start
		for end < len(data) {
			page := data[end:min(end+pageSize, len(data))]
			if bytes.Equal(page, zeros[:len(page)]) {
				break
			}
			end += len(page)
		}
		if _, err := to.WriteAt(data[start:end], offset+int64(start)); err != nil {
			return err
		}
		start = end + pageSize
	}
	return nil
}

// restore has the monitor map the memory file privately, so machines share the pages that they only read.
func (m *machine) restore(ctx context.Context) error {
	type memoryBackend struct {
		Type string `json:"backend_type"`
		Path string `json:"backend_path"`
	}
	return m.put(ctx, "/snapshot/load", struct {
		State  string        `json:"snapshot_path"`
		Memory memoryBackend `json:"mem_backend"`
		Resume bool          `json:"resume_vm"`
	}{snapshotDir + "/" + stateFile, memoryBackend{"File", snapshotDir + "/" + memoryFile}, true})
}
