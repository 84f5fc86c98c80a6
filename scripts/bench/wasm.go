package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/wasm"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// With an argument, it first sieves for primes. Many short rounds, unlike a few
// long ones, share out the spells in which a virtual machine runs slowly.
const benchModule = `#include <stdio.h>
#include <string.h>

static char composite[1 << 20];

int main(int argc, char **argv) {
	int primes = 0;
	for (int round = 0; argc > 1 && round < 6; round++) {
		memset(composite, 0, sizeof composite);
		for (int n = 2; n < sizeof composite; n++) {
			if (composite[n]) continue;
			primes++;
			for (int m = 2 * n; m < sizeof composite; m += n) composite[m] = 1;
		}
	}
	printf("%d\n", primes);
}`

// A contender is work in this process to time.
type contender struct {
	name string
	run  func() error
}

// contest is race for contenders.
func contest(title string, rounds int, all ...contender) ([]time.Duration, error) {
	const warmUp = 3
	times := make([][]time.Duration, len(all))
	for round := range warmUp + rounds {
		for _, i := range rand.Perm(len(all)) {
			start := time.Now()
			if err := all[i].run(); err != nil {
				return nil, fmt.Errorf("%s: %w", all[i].name, err)
			} else if round >= warmUp {
				times[i] = append(times[i], time.Since(start))
			}
		}
	}
	fmt.Printf("\n%-52s %9s %9s\n", fmt.Sprintf("%s, %d rounds", title, rounds), "p50 ms", "p95 ms")
	medians := make([]time.Duration, len(all))
	for i, t := range times {
		slices.Sort(t)
		medians[i] = t[len(t)/2]
		fmt.Printf("  %-50s %9.2f %9.2f\n", all[i].name, medians[i].Seconds()*1e3, t[len(t)*95/100].Seconds()*1e3)
	}
	return medians, nil
}

func (b *bench) wasm() (err error) {
	ctx, project := context.Background(), filepath.Join(b.dir, "modules")
	module := filepath.Join(project, "m.wasm")
	clang := exec.Command("clang", "--target=wasm32-wasi", "-O2", "-xc", "-o", module, "-")
	clang.Stdin, clang.Stderr = strings.NewReader(benchModule), os.Stderr
	if err := errors.Join(os.Mkdir(project, 0o755), clang.Run()); err != nil {
		return fmt.Errorf("build a module with clang and wasi-libc: %w", err)
	}
	sup, err := supervisor.New(supervisor.Config{Backends: []sandbox.Backend{wasm.New(wasm.Options{Worker: filepath.Join(filepath.Dir(b.cordon), "cordon-wasm")})}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sup.Close()) }()
	p := policy.Default()
	p.Tier = sandbox.Wasm
	session, err := sup.NewSession(ctx, supervisor.SessionOptions{Workspace: project, Policy: &p})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, session.Close()) }()
	call := func(input, want string) contender {
		return contender{"a Wasm call, with its policy and audit record", func() error {
			if r := session.Do(ctx, supervisor.Call{Name: "Wasm", Input: json.RawMessage(input)}); r.Status != supervisor.OK || r.Content != want {
				return fmt.Errorf("got %s: %q", r.Status, r.Content)
			}
			return nil
		}}
	}

	bwrap := bubblewrap()
	medians, err := contest("A cached small module in a live session", b.rounds, call(`{"module": "m.wasm"}`, "0\n"), contender{bwrap.name, func() error {
		_, _, err := bwrap.run()
		return err
	}})
	if err != nil {
		return err
	}
	judge("Cordon / bubblewrap", ratio(medians[0], medians[1]), 0.5, "x")

	const primes = "492150\n"
	runtime := wazero.NewRuntime(ctx)
	defer runtime.Close(ctx) //nolint:errcheck // It holds no files.
	bare, err := bareWazero(ctx, runtime, module, primes)
	if err != nil {
		return err
	}
	if medians, err = contest("A compute-bound module", max(b.rounds/2, 3), call(`{"module": "m.wasm", "args": ["sieve"]}`, primes), bare); err == nil {
		judge("Cordon / bare wazero", ratio(medians[0], medians[1]), 1.2, "x")
	}
	return err
}

func bareWazero(ctx context.Context, runtime wazero.Runtime, module, want string) (contender, error) {
	binary, err := os.ReadFile(module)
	if err != nil {
		return contender{}, err
	}
	wasi_snapshot_preview1.MustInstantiate(ctx, runtime)
	compiled, err := runtime.CompileModule(ctx, binary)
	return contender{"bare wazero, compiled, with no cancellation", func() error {
		var out strings.Builder
		instance, err := runtime.InstantiateModule(ctx, compiled, wazero.NewModuleConfig().WithName("").WithArgs("m", "sieve").WithStdout(&out))
		if err != nil {
			return err
		} else if out.String() != want {
			return fmt.Errorf("got %q", &out)
		}
		return instance.Close(ctx)
	}}, err
}
