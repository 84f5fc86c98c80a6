package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// microVM measures each VMM that runs on KVM here or, if none does, emulated QEMU.
func (b *bench) microVM() error {
	var measured bool
	for _, vmm := range [][]string{{"--vmm", "firecracker"}, {"--vmm", "qemu"}, {"--emulate"}} {
		label := vmm[len(vmm)-1] + " on KVM"
		if len(vmm) == 1 {
			label = "QEMU, EMULATED"
		}
		flags := slices.Concat([]string{"--tier", "microvm"}, vmm)
		if len(vmm) == 1 && measured {
			break
		}
		// This also builds the image.
		if why, err := exec.Command(b.cordon, append([]string{"doctor"}, flags...)...).Output(); err != nil {
			_, cause, _ := strings.Cut(string(why), "failed")
			fmt.Printf("\nNot measured: %s: %s\n", label, strings.Join(strings.Fields(cause), " "))
			continue
		}
		measured, flags = true, append(flags, "--empty")
		if err := errors.Join(b.restore(label, flags), b.idleMemory(flags)); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) restore(label string, flags []string) error {
	medians, err := race("microVM to exit of true: "+label, max(b.rounds/20, 3),
		b.cordonRun("restored", slices.Concat(flags, []string{"--", "true"})...),
		b.cordonRun("booted", slices.Concat(flags, []string{"--cold-boot", "--", "true"})...))
	if err == nil {
		judge("restored / booted", ratio(medians[0], medians[1]), 0.25, "x")
	}
	return err
}

// idleMemory compares one idle session with several, so that what they share counts once.
func (b *bench) idleMemory(flags []string) error {
	const sessions = 5
	var pids []string
	var sums []int
	for range sessions {
		cmd := exec.Command(b.cordon, append([]string{"call"}, flags...)...)
		in, errIn := cmd.StdinPipe()
		out, errOut := cmd.StdoutPipe()
		if err := errors.Join(errIn, errOut, cmd.Start()); err != nil {
			return err
		}
		defer cmd.Wait() //nolint:errcheck // It has been measured by then.
		defer in.Close()
		fmt.Fprintln(in, `{"name": "Bash", "input": {"command": "true"}}`)
		if result, _ := bufio.NewReader(out).ReadString('\n'); !strings.Contains(result, `"status":"ok"`) {
			return fmt.Errorf("an idle session's first call gave %q", result)
		}
		time.Sleep(time.Second)
		pids = append(pids, fmt.Sprint(cmd.Process.Pid))
		sum, err := proportionalKiB(pids)
		if err != nil {
			return err
		}
		sums = append(sums, sum)
	}
	fmt.Printf("  Each further idle VM, with its cordon process and file server: %d MiB (the first: %d MiB)\n",
		(sums[sessions-1]-sums[0])/(sessions-1)>>10, sums[0]>>10)
	return nil
}

// proportionalKiB adds up the proportional set sizes of processes and all below them.
func proportionalKiB(pids []string) (sum int, err error) {
	for _, pid := range pids {
		rollup, err := os.ReadFile("/proc/" + pid + "/smaps_rollup")
		if err != nil && !errors.Is(err, os.ErrPermission) { // Agents hide from an ordinary user.
			return 0, err
		}
		var own int
		_, rest, _ := strings.Cut(string(rollup), "\nPss:")
		_, _ = fmt.Sscan(rest, &own) // As above.
		sum += own
		lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
		for _, list := range lists {
			children, _ := os.ReadFile(list) // The thread may have ended.
			below, err := proportionalKiB(strings.Fields(string(children)))
			if sum += below; err != nil {
				return 0, err
			}
		}
	}
	return sum, nil
}
