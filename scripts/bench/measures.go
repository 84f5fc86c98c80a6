package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/cordon-run/cordon/vfs"
)

func (b *bench) cordonRun(name string, args ...string) runner {
	return runner{name: name, args: append([]string{b.cordon, "run"}, args...)}
}

func (b *bench) start() error {
	runc, cleanUp, err := b.runc()
	if err != nil {
		return err
	}
	medians, err := race("Start to exit of true", b.rounds, b.cordonRun("cordon run --empty", "--empty", "--", "true"), runc, bubblewrap())
	if err = errors.Join(err, cleanUp()); err != nil {
		return err
	}
	judge("Cordon / runc", ratio(medians[0], medians[1]), 1, "x")
	fmt.Printf("  Cordon / bubblewrap: %.2fx\n", ratio(medians[0], medians[2]))
	return nil
}

func (b *bench) workspaceSize() error {
	empty, large := filepath.Join(b.dir, "empty"), filepath.Join(b.dir, "large")
	err := os.Mkdir(empty, 0o755)
	for i := 0; i < 100_000 && err == nil; i++ {
		dir := filepath.Join(large, strconv.Itoa(i/100))
		err = errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), []byte("x\n"), 0o644))
	}
	if err != nil {
		return err
	}
	// Writing them back would otherwise go on during the race.
	if err := exec.Command("sync", "-f", large).Run(); err != nil {
		return err
	}
	medians, err := race("Start by size of workspace", b.rounds,
		b.cordonRun("100,000 files", "--workspace", large, "--", "true"),
		b.cordonRun("an empty folder", "--workspace", empty, "--", "true"),
		b.cordonRun("--empty", "--empty", "--", "true"))
	if err != nil {
		return err
	}
	judge("100,000 files / an empty folder", ratio(medians[0], medians[1]), 1.2, "x")
	judge("100,000 files / --empty", ratio(medians[0], medians[2]), 1.2, "x")
	return nil
}

func (b *bench) memory() error {
	const script = "yes | head -c 1G"
	fmt.Println("\nPeak memory while a command prints 1 GiB")
	for _, r := range []runner{b.cordonRun("streamed", "--empty", "-c", script), b.cordonRun("--json", "--empty", "--json", "-c", script)} {
		took, peak, err := r.run()
		if err != nil {
			return err
		}
		judge(fmt.Sprintf("%s, in %.1f s", r.name, took.Seconds()), float64(peak)/(1<<20), 64, " MiB")
	}
	return nil
}

func (b *bench) smallFiles() error {
	const script = "mkdir m; for i in {1..5000}; do echo $i > m/$i; done; git add m"
	repository := filepath.Join(b.dir, "repository")
	fresh := func() error {
		return errors.Join(vfs.RemoveAll(repository), exec.Command("git", "init", "-q", repository).Run())
	}
	inside := b.cordonRun("cordon run, which also deletes them", "--workspace", repository, "-c", script)
	native := runner{name: "native, and deleting them", args: []string{"bash", "-c", "cd $0; " + script + "; rm -rf m .git/objects", repository}}
	inside.before, native.before = fresh, fresh
	medians, err := race("Write 5,000 files and git add them", 7, inside, native)
	if err == nil {
		fmt.Printf("  Cordon / native: %.2fx\n", ratio(medians[0], medians[1]))
	}
	return err
}
