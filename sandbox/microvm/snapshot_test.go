package microvm

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cordon-run/cordon/images/vm"
)

// snapshot returns the rig's, made if need be.
func (r *rig) snapshot() *vm.Derived {
	r.Helper()
	snapshot, err := r.launch().snapshot(r.Context())
	r.must(err)
	snapshot.Release()
	return snapshot
}

func (r *rig) files(dir string) []string {
	files, err := filepath.Glob(dir + "/[^.]*") // Not the store's manifest.
	r.must(err)
	return files
}

func TestARestoredMachineHasTheTime(t *testing.T) {
	r := newRig(t)
	r.snapshot()
	time.Sleep(10 * time.Second)
	s := r.start()
	before := time.Now().Unix()
	inside, err := strconv.ParseInt(r.output(s, "date +%s"), 10, 64)
	if after := time.Now().Unix(); err != nil || inside < before-2 || inside > after+2 {
		t.Errorf("it is %d inside, and %d to %d on the host: %v", inside, before, after, err)
	}
	if got := r.output(s, `for i in 1 2 3; do : > f; now=$EPOCHREALTIME; awk "BEGIN { print ($(date -r f +%s.%N) <= $now) }"; done | xargs`); got != "1 1 1" {
		t.Errorf("new files lie in the past: %q", got)
	}
}

func TestRestoredMachinesShareNothing(t *testing.T) {
	r := newRig(t)
	r.snapshot()
	r.progress.Reset()
	seen := map[string]bool{}
	for range 3 {
		s := r.start()
		words := strings.Fields(r.output(s, `echo $SRANDOM$SRANDOM; cat /proc/sys/kernel/random/boot_id; ls /dev/shm; touch /dev/shm/mark`))
		if len(words) != 2 || seen[words[0]] || seen[words[1]] {
			t.Fatalf("got %q after %v", words, seen)
		}
		seen[words[0]], seen[words[1]] = true, true
		r.must(s.Close())
	}
	if r.progress.Len() > 0 {
		t.Errorf("a machine was not restored: %s", &r.progress)
	}
}

func TestABootedMachineNeedsNoSnapshot(t *testing.T) {
	r := newRig(t)
	r.backend.ColdBoot = true
	if got := r.output(r.start(), "echo booted"); got != "booted" || strings.Contains(r.progress.String(), "snapshot") {
		t.Errorf("got %q, after %s", got, &r.progress)
	}
}

func TestASnapshotHoldsNothingOfTheSessionThatMadeIt(t *testing.T) {
	r := newRig(t)
	r.must(r.snapshot().Discard())
	const secret = "DUMMY-4f1c9a7e"
	r.spec.Env = []string{"TOKEN=" + secret}
	r.progress.Reset()
	s := r.start()
	if got := r.output(s, "echo $TOKEN | tee /dev/shm/f"); got != secret || !strings.Contains(r.progress.String(), "to snapshot it") {
		t.Fatalf("got %q, after %s", got, &r.progress)
	}
	r.must(s.Close())
	holds := func(text string) bool { return exec.Command("grep", "-rqF", text, r.snapshot().Dir).Run() == nil }
	if !holds("Linux version") || holds(secret) {
		t.Errorf("the snapshot holds the kernel: %v, and the secret: %v", holds("Linux version"), holds(secret))
	}
}

func TestADamagedSnapshotIsMadeAgain(t *testing.T) {
	for name, damage := range map[string]func(*rig, *vm.Derived){
		"cut short": func(r *rig, snapshot *vm.Derived) {
			file := r.files(snapshot.Dir)[0]
			r.must(os.Chmod(file, 0o644))
			r.must(os.Truncate(file, 100))
		},
		// Nothing but trying it shows this.
		"wrong from the start": func(r *rig, snapshot *vm.Derived) {
			files, l := r.files(snapshot.Dir), r.launch()
			r.must(snapshot.Discard())
			wrong, err := l.image.Derive(r.Context(), l.snapshotKey(), func(dir string) error {
				for _, file := range files {
					r.must(os.WriteFile(filepath.Join(dir, filepath.Base(file)), bytes.Repeat([]byte("junk"), 1024), 0o444))
				}
				return nil
			})
			r.must(err)
			wrong.Release()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			damage(r, r.snapshot())
			r.progress.Reset()
			if got := r.output(r.start(), "echo well"); got != "well" || !strings.Contains(r.progress.String(), "to snapshot it") {
				t.Errorf("got %q, after %s", got, &r.progress)
			}
		})
	}
}

func TestASnapshotIsStaleWhenWhatItCameFromChanges(t *testing.T) {
	r := newRig(t)
	seen := map[string]bool{}
	for name, change := range map[string]func(){
		"nothing": func() {},
		"the agent": func() {
			agent, err := os.ReadFile(r.backend.Guest)
			r.must(err)
			o := r.backend.Options
			o.Guest = filepath.Join(t.TempDir(), "cordon-guest")
			r.must(os.WriteFile(o.Guest, append(agent, 0), 0o755))
			r.backend, _ = New(o).(*backend)
		},
		"the VMM":    func() { r.meddle = func(l *launch) { l.monitor = &monitor{Driver: l.monitor.Driver} } },
		"the memory": func() { r.spec.Limits.Memory *= 4 },
	} {
		backend, spec := r.backend, r.spec
		change()
		if key := r.launch().snapshotKey(); seen[key] {
			t.Errorf("changing %s gives an earlier snapshot", name)
		} else {
			seen[key] = true
		}
		r.backend, r.spec, r.meddle = backend, spec, nil
	}
}
