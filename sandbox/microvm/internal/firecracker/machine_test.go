package firecracker

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
)

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestBoot(t *testing.T) {
	f, c := newFake(t), config(t)
	c.KernelArgs, c.Limits = []string{"quiet", "--", "machine"}, sandbox.Limits{Memory: 1 << 30, FileSize: 1 << 20}
	f.mustStart(c)

	requests, bodies := f.seen()
	equal(t, "requests", requests, []string{"GET /version", "PUT /machine-config", "PUT /boot-source", "PUT /drives/root", "PUT /vsock", "PUT /actions"})
	equal(t, "shape", bodies["PUT /machine-config"], map[string]any{"vcpu_count": 2.0, "mem_size_mib": 4.0})
	equal(t, "drive", bodies["PUT /drives/root"], map[string]any{"drive_id": "root", "path_on_host": rootPath, "is_read_only": true, "is_root_device": false})
	equal(t, "action", bodies["PUT /actions"]["action_type"], "InstanceStart")
	equal(t, "files", f.program.Files, map[string]string{kernelPath: "/k", initramfsPath: "/i", rootPath: "/r"})
	equal(t, "limits", f.program.Limits, c.Limits)
	equal(t, "KVM", f.program.KVM, true)
	args := bodies["PUT /boot-source"]["boot_args"].(string)
	if !strings.HasSuffix(args, " quiet -- machine") || !strings.Contains(args, " cordon_channel=vsock ") {
		t.Errorf("the kernel's arguments are %q", args)
	}
}

func TestBootWithoutRoot(t *testing.T) {
	f, c := newFake(t), config(t)
	c.Root = ""
	f.mustStart(c)
	if requests, _ := f.seen(); slices.Contains(requests, "PUT /drives/root") {
		t.Errorf("the machine was given a drive: %v", requests)
	}
}

func TestBadReplies(t *testing.T) {
	for name, c := range map[string]struct{ request, reply, want string }{
		"fault":          {"PUT /actions", reply(400, `{"fault_message":"Cannot load kernel"}`), `PUT /actions with status 400: "Cannot load kernel"`},
		"hostile fault":  {"PUT /vsock", reply(400, `{"fault_message":"\u001b[2J`+strings.Repeat("x", 9000)+`"}`), `\x1b[2Jxxx`},
		"plain fault":    {"PUT /vsock", reply(500, "on\nfire"), `status 500: "on\nfire"`},
		"other success":  {"PUT /vsock", reply(202, "{}"), "status 202"},
		"redirect":       {"GET /version", "HTTP/1.1 302 \r\nLocation: /elsewhere\r\n\r\n", "status 302"},
		"not HTTP":       {"PUT /boot-source", "\x1b[2J\x00\n", "malformed HTTP"},
		"huge body":      {"GET /version", reply(200, strings.Repeat(" ", 1<<20)), "unexpected EOF"},
		"not JSON":       {"GET /version", reply(200, "<html>"), "invalid character"},
		"no version":     {"GET /version", reply(200, ""), "the reply has none"},
		"other version":  {"GET /version", reply(200, `{"firecracker_version":"1.4.0"}`), `runs as "1.4.0"`},
		"failed restore": {"PUT /snapshot/load", reply(400, `{"fault_message":"CRC"}`), `restore the machine: Firecracker answered PUT /snapshot/load with status 400: "CRC"`},
	} {
		t.Run(name, func(t *testing.T) {
			f, machine := newFake(t), config(t)
			if c.request == "PUT /snapshot/load" {
				machine.Snapshot = "/s"
			}
			f.instead[c.request] = func() string { return c.reply }
			_, err := f.start(t.Context(), machine)
			wantError(t, err, c.want)
			equal(t, "ended", f.hasEnded(), true)
		})
	}
}

func TestEarlyExit(t *testing.T) {
	f, c := newFake(t), config(t)
	var console strings.Builder
	c.Console = &console
	words := strings.Repeat("noise\n", 5000) + "no KVM\x1b[0m"
	f.instead["PUT /actions"] = func() string {
		fmt.Fprint(f.program.Output, words)
		f.exit(148) // Its own code for a call that its filter refuses.
		return ""
	}
	_, err := f.start(t.Context(), c)
	wantError(t, err, "was ended by SIGSYS", `no KVM\x1b[0m`)
	equal(t, "the console has it all", console.String() == words, true)
}

func TestCaughtSignalsKeepTheirNumbers(t *testing.T) {
	for code, want := range map[int]int{1: 1, 137: 137, 149: 128 + int(syscall.SIGBUS), 156: 128 + int(syscall.SIGHUP)} {
		f := newFake(t)
		m := f.mustStart(config(t))
		f.exit(code)
		equal(t, "status", m.Status(), want)
	}
}

func TestSilentMonitor(t *testing.T) {
	f := newFake(t)
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("too slow")
	f.instead["PUT /boot-source"] = func() string {
		cancel(cause)
		<-f.ended
		return ""
	}
	if _, err := f.start(ctx, config(t)); !errors.Is(err, cause) {
		t.Errorf("got %v, want %v", err, cause)
	}
	equal(t, "ended", f.hasEnded(), true)
}
