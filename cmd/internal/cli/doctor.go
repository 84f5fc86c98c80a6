package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// A finding is one line of the doctor's report.
type finding struct {
	Subject string  `json:"subject"`
	Verdict verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Fix     string  `json:"fix,omitempty"`
}

type verdict string

const (
	good    verdict = "ok"
	limited verdict = "limited"
	absent  verdict = "absent"
	broken  verdict = "failed"
)

func doctorCommand() *cobra.Command {
	var asJSON bool
	var tier string
	var options TierOptions
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check what each tier needs on this machine, and say how to fix what is missing",
		Long: `Start a sandbox, run a command in it, and report what holds each limit. Tiers
that first need an image built are only checked, unless --tier names one.
The exit status is 1 if a sandbox was tried and did not work.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			findings := examine(Interruptible(), sandbox.Tier(tier), options)
			if asJSON {
				if err := printJSON(struct {
					Findings []finding `json:"findings"`
				}{findings}); err != nil {
					return err
				}
			} else {
				printFindings(findings)
			}
			if slices.ContainsFunc(findings, func(f finding) bool { return f.Verdict == broken }) {
				return ExitStatus(1)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the findings as JSON")
	cmd.Flags().StringVar(&tier, "tier", "", "try `TIER` alone, and build what it lacks")
	(*tierFlags)(&options).addFlags(cmd)
	return cmd
}

func printFindings(findings []finding) {
	for _, f := range findings {
		fmt.Printf("%-8s %-19s %s\n", f.Verdict, f.Subject, f.Detail)
		if f.Fix != "" {
			fmt.Printf("%28s Fix: %s\n", "", f.Fix)
		}
	}
}

func examine(ctx context.Context, only sandbox.Tier, options TierOptions) (findings []finding) {
	err := WithSupervisor(options, func(sup *supervisor.Supervisor) error {
		findings = append(findings, finding{Subject: "state", Verdict: good, Detail: sup.Home()})
		if only != "" {
			findings = append(findings, examineTier(ctx, sup, only)...)
			return nil
		}
		for _, backend := range Backends(options) {
			if slow, ok := backend.(sandbox.Checker); ok {
				findings = append(findings, checkTier(ctx, backend.Tier(), slow))
			} else {
				findings = append(findings, examineTier(ctx, sup, backend.Tier())...)
			}
		}
		return nil
	})
	if err != nil {
		findings = append(findings, finding{Subject: "state", Verdict: broken, Detail: err.Error()})
	}
	return findings
}

func checkTier(ctx context.Context, tier sandbox.Tier, backend sandbox.Checker) finding {
	detail, err := backend.Check(ctx)
	if err != nil {
		cause, fix, _ := strings.Cut(err.Error(), ". To fix it, ")
		return finding{Subject: string(tier), Verdict: absent, Detail: cause, Fix: fix}
	}
	return finding{Subject: string(tier), Verdict: good, Detail: fmt.Sprintf("found %s; --tier %s starts one", detail, tier)}
}

// emptyModule has a _start that does nothing.
const emptyModule = "\x00asm\x01\x00\x00\x00\x01\x04\x01\x60\x00\x00\x03\x02\x01\x00\x07\x0a\x01\x06_start\x00\x00\x0a\x04\x01\x02\x00\x0b"

// examineTier tries the real thing: a sandbox with a workspace and every limit.
func examineTier(ctx context.Context, sup *supervisor.Supervisor, tier sandbox.Tier) []finding {
	name := string(tier)
	failed := func(detail string) []finding { return []finding{{Subject: name, Verdict: broken, Detail: detail}} }
	workspace, err := os.MkdirTemp("", "cordon-doctor-")
	if err != nil {
		return failed(err.Error())
	}
	defer os.RemoveAll(workspace) //nolint:errcheck // It is in the temporary folder.
	probe := supervisor.Command{Script: "echo ok > probe"}
	if tier == sandbox.Wasm {
		probe = supervisor.Command{Args: []string{"probe.wasm"}}
		if err := os.WriteFile(workspace+"/probe.wasm", []byte(emptyModule), 0o644); err != nil {
			return failed(err.Error())
		}
	}
	p := policy.Default()
	p.Tier, p.Limits.CPUs = tier, 0.5
	s, err := sup.NewSession(ctx, supervisor.SessionOptions{Workspace: workspace, Policy: &p})
	if err != nil {
		return failed(err.Error())
	}
	result := s.Run(ctx, probe)
	info := s.Info()
	if err := s.Close(); err != nil {
		return failed(err.Error())
	} else if result.IsError {
		return failed("a sandbox started, but nothing ran in it: " + result.Content)
	}

	var kernel unix.Utsname
	_ = unix.Uname(&kernel) // Fails only for a bad pointer.
	findings := []finding{
		{Subject: name, Verdict: good, Detail: "ran a command in a sandbox on " + cmp.Or(info.Boundary, "Linux "+unix.ByteSliceToString(kernel.Release[:]))},
		{Subject: name + " identity", Verdict: good, Detail: info.Identity},
	}
	for _, limit := range []string{"memory", "pids", "cpus"} {
		if tier == sandbox.Wasm && limit == "pids" {
			continue // A module starts none.
		}
		f := finding{Subject: name + " " + limit, Verdict: good, Detail: "held by " + cmp.Or(info.Enforced[limit], "nothing")}
		if !strings.HasPrefix(info.Enforced[limit], "cgroup") {
			f.Verdict = limited
		}
		// Only the runtime can be why a container has not even a fallback.
		if tier == sandbox.Container && info.Enforced[limit] == "" {
			f.Fix = "use --runtime runc, or --tier microvm"
		}
		findings = append(findings, f)
	}
	for i, f := range slices.Backward(findings) {
		if f.Verdict == limited && f.Fix == "" {
			findings[i].Fix = cgroupFix()
			break
		}
	}
	if tier != sandbox.Wasm {
		findings = append(findings, egressFinding(name, info.Offline))
	}
	return append(findings, finding{Subject: name + " disk", Verdict: good, Detail: "held by " + info.Enforced["disk"]})
}

func egressFinding(tier, offline string) finding {
	if offline == "" {
		return finding{Subject: tier + " egress", Verdict: good, Detail: "connections are captured for the gateway"}
	}
	cause, fix, _ := strings.Cut(offline, ". To fix it, ")
	return finding{
		Subject: tier + " egress", Verdict: limited, Detail: "none: " + cause,
		Fix: cmp.Or(fix, "use a kernel with nftables, and if it does not load modules on demand run: modprobe -a nft_tproxy tcp_diag"),
	}
}

func cgroupFix() string {
	if _, err := os.Stat("/sys/fs/cgroup/cgroup.controllers"); err != nil {
		return "for exact limits, run Cordon as root or in version 1 cgroups that you own"
	}
	user := " --user"
	if os.Geteuid() == 0 {
		user = ""
	}
	return "for exact limits, give Cordon a cgroup: systemd-run" + user + " --scope -q -p Delegate=yes cordon run …"
}
