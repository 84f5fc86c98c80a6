package seccomp

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// interpreter runs a compiled filter on a system call.
func interpreter(t *testing.T, p *specs.LinuxSeccomp) func(arch, number uint32, args [6]uint64) uint32 {
	program, err := Compile(p)
	if err != nil {
		t.Fatal(err)
	}
	var instructions []bpf.Instruction
	for in := range slices.Chunk(program, 8) {
		raw := bpf.RawInstruction{Op: binary.NativeEndian.Uint16(in), Jt: in[2], Jf: in[3], K: binary.NativeEndian.Uint32(in[4:])}
		instructions = append(instructions, raw.Disassemble())
	}
	vm, err := bpf.NewVM(instructions)
	if err != nil {
		t.Fatal(err)
	}
	return func(arch, number uint32, args [6]uint64) uint32 {
		// The interpreter loads words in network order.
		words := []uint32{number, arch, 0, 0}
		for _, arg := range args {
			words = append(words, uint32(arg), uint32(arg>>32))
		}
		data, _ := binary.Append(nil, binary.BigEndian, words)
		result, err := vm.Run(data)
		if err != nil {
			t.Fatal(err)
		}
		return uint32(result)
	}
}

// decide reads a profile the slow and obvious way.
func decide(p *specs.LinuxSeccomp, n uint32, args [6]uint64) uint32 {
	action, errno := p.DefaultAction, p.DefaultErrnoRet
	for _, rule := range p.Syscalls {
		named := slices.ContainsFunc(rule.Names, func(name string) bool { got, _ := number(name); return got == n })
		if named && !slices.ContainsFunc(rule.Args, func(a specs.LinuxSeccompArg) bool {
			return a.Op == specs.OpEqualTo && args[a.Index] != a.Value || a.Op == specs.OpMaskedEqual && args[a.Index]&a.Value != a.ValueTwo
		}) {
			action, errno = rule.Action, rule.ErrnoRet
			break
		}
	}
	result, _ := verdict(action, errno)
	return result
}

func TestTheProgramMeansWhatTheProfileSays(t *testing.T) {
	for _, p := range []*specs.LinuxSeccomp{Agent(), Workload(Options{}), Workload(Options{RefuseModes: unix.S_ISUID | unix.S_ISGID, FixedCPUs: true, StayVisible: true, Assist: true})} {
		run := interpreter(t, p)
		// Arguments that meet each rule, and that miss it by a bit in either half.
		cases := [][6]uint64{{}, {1, 1, 1, 1}, {1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1}}
		for _, rule := range p.Syscalls {
			var meets [6]uint64
			for _, a := range rule.Args {
				meets[a.Index] |= a.ValueTwo
			}
			for _, a := range rule.Args {
				for _, flip := range []uint64{0, 1, 1 << 32} {
					args := meets
					args[a.Index] ^= flip
					if !slices.Contains(cases, args) {
						cases = append(cases, args)
					}
				}
			}
		}
		for n := range uint32(520) {
			for _, args := range cases {
				if got, want := run(auditArch, n, args), decide(p, n, args); got != want {
					t.Fatalf("call %d with %#x gives %#x, want %#x", n, args, got, want)
				}
			}
		}
		for _, foreign := range [][2]uint32{{unix.AUDIT_ARCH_I386, 1}, {auditArch, x32 | unix.SYS_READ}} {
			if got := run(foreign[0], foreign[1], [6]uint64{}); got != unix.SECCOMP_RET_KILL_PROCESS {
				t.Errorf("a call of another ABI gives %#x", got)
			}
		}
	}
}

func TestTablesAreSorted(t *testing.T) {
	for _, table := range [][]call{ordinary[:], legacy[:], privileged[:]} {
		if !slices.IsSorted(names(table)) {
			t.Errorf("not sorted: %q", names(table))
		}
	}
}

func TestAnUnknownCallIsRefused(t *testing.T) {
	_, err := Compile(&specs.LinuxSeccomp{DefaultAction: specs.ActAllow, Syscalls: []specs.LinuxSyscall{{Names: []string{"mout"}, Action: specs.ActAllow}}})
	if err == nil || !strings.Contains(err.Error(), "mout") {
		t.Errorf("got %v", err)
	}
}
