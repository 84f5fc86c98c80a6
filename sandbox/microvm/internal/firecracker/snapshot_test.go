package firecracker

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/cordon-run/cordon/sandbox/microvm/internal/vmm"
)

func TestSave(t *testing.T) {
	f, c, dir := newFake(t), config(t), t.TempDir()
	c.Template = true
	m := f.mustStart(c)
	defer syscall.Umask(syscall.Umask(0o077))
	must(t, m.Save(t.Context(), dir))

	requests, bodies := f.seen()
	equal(t, "requests", requests[len(requests)-2:], []string{"PATCH /vm", "PUT /snapshot/create"})
	equal(t, "state", bodies["PATCH /vm"]["state"], "Paused")
	equal(t, "tracking", bodies["PUT /machine-config"]["track_dirty_pages"], true)
	equal(t, "type", bodies["PUT /snapshot/create"]["snapshot_type"], "Diff")
	for name, want := range map[string][]byte{stateFile: []byte("registers"), memoryFile: fakeMemory()} {
		f.write(vmm.WorkDir+"/"+name, []byte("changed afterwards"))
		got, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		equal(t, name+" is as saved", bytes.Equal(got, want), true)
		var st syscall.Stat_t
		must(t, syscall.Stat(filepath.Join(dir, name), &st))
		equal(t, name+"'s mode", st.Mode&0o777, uint32(0o444))
		if used := st.Blocks * 512; used > 1<<20 {
			t.Errorf("%s takes %d bytes of disk", name, used)
		}
	}
}

func TestSaveOfARestoredMachineIsFull(t *testing.T) {
	f, c := newFake(t), config(t)
	c.Template, c.Snapshot = true, "/s"
	must(t, f.mustStart(c).Save(t.Context(), t.TempDir()))
	_, bodies := f.seen()
	equal(t, "type", bodies["PUT /snapshot/create"]["snapshot_type"], "Full")
}

func TestSaveNeedsATemplate(t *testing.T) {
	wantError(t, newFake(t).mustStart(config(t)).Save(t.Context(), t.TempDir()), "not started as a template")
}

func TestSaveDistrustsTheMonitorsFiles(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(secret, fakeMemory(), 0o600))
	for name, c := range map[string]struct {
		plant func(path string) error
		want  string
	}{
		"link":    {func(path string) error { return os.Symlink(secret, path) }, "wrong kind of file"},
		"FIFO":    {func(path string) error { return syscall.Mkfifo(path, 0o600) }, "wrong kind of file"},
		"short":   {func(path string) error { return os.WriteFile(path, []byte{1}, 0o600) }, "has 1 bytes"},
		"long":    {func(path string) error { return os.WriteFile(path, append(fakeMemory(), 1), 0o600) }, "has 4194305 bytes"},
		"missing": {func(string) error { return nil }, "no such file"},
	} {
		t.Run(name, func(t *testing.T) {
			f, machine, dir := newFake(t), config(t), t.TempDir()
			machine.Template = true
			f.instead["PUT /snapshot/create"] = says(noContent)
			m := f.mustStart(machine)
			f.write(vmm.WorkDir+"/"+stateFile, []byte("registers"))
			must(t, c.plant(f.host(vmm.WorkDir+"/"+memoryFile)))
			wantError(t, m.Save(t.Context(), dir), "memory", c.want)
			if _, err := os.Lstat(filepath.Join(dir, memoryFile)); err == nil {
				t.Error("the file was copied")
			}
		})
	}
}

func TestRestore(t *testing.T) {
	f, c := newFake(t), config(t)
	c.Snapshot = "/s"
	f.mustStart(c)

	requests, bodies := f.seen()
	equal(t, "requests", requests, []string{"GET /version", "PUT /snapshot/load"})
	state, memory := snapshotDir+"/state", snapshotDir+"/memory"
	equal(t, "load", bodies["PUT /snapshot/load"], map[string]any{
		"snapshot_path": state, "mem_backend": map[string]any{"backend_type": "File", "backend_path": memory}, "resume_vm": true,
	})
	equal(t, "files", f.program.Files, map[string]string{rootPath: "/r", state: "/s/state", memory: "/s/memory"})
}
