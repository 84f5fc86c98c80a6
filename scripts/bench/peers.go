package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// links stand beside /usr in the peers' root.
var links = []string{"bin", "lib", "lib64"}

func bubblewrap() runner {
	args := []string{"bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/usr", "/usr", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"}
	for _, name := range links {
		args = append(args, "--symlink", "usr/"+name, "/"+name)
	}
	return runner{name: "bubblewrap (no limits, seccomp or overlay)", args: append(args, "/usr/bin/true")}
}

// runc gets its own default spec over the host's /usr, and its state in memory
// as under /run.
func (b *bench) runc() (_ runner, cleanUp func() error, err error) {
	bundle := filepath.Join(b.dir, "bundle")
	if err := os.MkdirAll(bundle+"/rootfs/usr", 0o755); err != nil {
		return runner{}, nil, err
	}
	for _, name := range links {
		err = errors.Join(err, os.Symlink("usr/"+name, bundle+"/rootfs/"+name))
	}
	if err = errors.Join(err, writeSpec(bundle)); err != nil {
		return runner{}, nil, err
	}
	state, err := os.MkdirTemp("/dev/shm", "cordon-bench-")
	args := []string{"runc", "--root", state, "run", "--bundle", bundle, filepath.Base(state)}
	return runner{name: "runc run (no limits, seccomp or overlay)", args: args}, func() error { return os.RemoveAll(state) }, err
}

func writeSpec(bundle string) error {
	generate := exec.Command("runc", "spec", "--bundle", bundle)
	if os.Geteuid() != 0 {
		generate.Args = append(generate.Args, "--rootless")
	}
	if out, err := generate.CombinedOutput(); err != nil {
		return fmt.Errorf("runc spec: %w: %s", err, out)
	}
	var spec specs.Spec
	data, err := os.ReadFile(bundle + "/config.json")
	if err = errors.Join(err, json.Unmarshal(data, &spec)); err != nil {
		return err
	}
	spec.Process.Terminal, spec.Process.Args = false, []string{"/usr/bin/true"}
	spec.Mounts = append(spec.Mounts, specs.Mount{Destination: "/usr", Source: "/usr", Type: "bind", Options: []string{"rbind", "ro"}})
	if data, err = json.Marshal(spec); err != nil {
		return err
	}
	return os.WriteFile(bundle+"/config.json", data, 0o644)
}
