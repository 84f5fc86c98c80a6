package supervisor

import (
	"syscall"
	"time"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/guard"
)

// guarded runs work while the guard watches, and adds what it saw to the result.
// work returns how many processes it left running.
func (r *run) guarded(work func(at sandbox.Place) (left int)) (stoppedAll bool) {
	p := r.placement
	shared := p.box.Busy()
	before := p.guard.Begin()
	p.mu.Lock()
	earlier := before.Since(p.told)
	p.mu.Unlock()
	if p.tier == sandbox.Wasm {
		earlier.MemoryKills = 0 // Each was a call's, which was told.
	}
	r.explainLimits(earlier, "Since the last call: ")

	at := sandbox.Place{Dir: r.dir, MaxFileSize: r.limits.Disk}
	if p.guard.DiskFull() {
		at.MaxFileSize = 1
	}
	start := time.Now()
	left := work(at)
	r.session.quota.Hasten(time.Since(start))
	after := p.guard.End(before, left > 0)
	p.mu.Lock()
	p.told = after
	p.mu.Unlock()

	events := after.Since(before)
	if code := r.result.ExitCode; p.tier == sandbox.Wasm && code != nil && *code != 128+int(syscall.SIGKILL) {
		events.MemoryKills = 0 // A module is one process, so it was another.
	}
	r.explainLimits(events, "")
	if events.DiskStops == 0 && p.guard.DiskFull() {
		r.note("The session is still over its disk limit of %s. Nothing can be written until files are deleted.", size(r.limits.Disk))
	}
	stoppedAll = events.PidsStops+events.DiskStops > 0
	switch status := r.result.Status; {
	case status == Cancelled || status == Timeout:
	// The process killed may have been another call's.
	case events.MemoryKills > 0 && (status != OK || !shared):
		r.result.Status = OutOfMemory
	case stoppedAll:
		r.result.Status, r.result.ExitCode = Failed, nil
	}
	return stoppedAll
}

func (r *run) explainLimits(e guard.Events, when string) {
	if e.MemoryKills > 0 {
		r.note("%sOut of memory: a process was killed at the memory limit of %s (--memory).", when, size(r.limits.Memory))
	}
	if e.PidsStops > 0 {
		r.note("%sAll processes were stopped: they kept forking at the process limit of %d (--pids).", when, r.limits.Pids)
	} else if e.PidsRefusals > 0 {
		r.note("%sThe process limit of %d (--pids) was reached, so new processes and threads were refused.", when, r.limits.Pids)
	}
	if e.DiskStops > 0 {
		r.note("%sAll processes were stopped: the session passed its disk limit of %s (--disk), or the host's disk is nearly full. "+
			"A file of the host's counts once it is changed or renamed. Delete files to go on.", when, size(r.limits.Disk))
	}
}
