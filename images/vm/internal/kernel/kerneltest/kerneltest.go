// Package kerneltest makes tiny files that pass for kernels and modules.
package kerneltest

import (
	"debug/elf"
	"encoding/binary"
)

func header(kind elf.Type) elf.Header64 {
	h := elf.Header64{Type: uint16(kind), Machine: uint16(elf.EM_X86_64), Version: 1, Ehsize: 64, Phentsize: 56, Shentsize: 64}
	copy(h.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	return h
}

func join(parts ...any) (data []byte) {
	for _, part := range parts {
		data, _ = binary.Append(data, binary.LittleEndian, part) // Every part has a fixed size.
	}
	return data
}

// Vmlinux returns a kernel.
func Vmlinux(release string) []byte {
	h := header(elf.ET_EXEC)
	h.Phoff, h.Phnum = 64, 1
	text := elf.Prog64{Type: uint32(elf.PT_LOAD), Vaddr: 0xffffffff81000000}
	return join(h, text, []byte("Linux version "+release+" (a@b) #1\n"))
}

// Module returns a module that depends on those in a list with commas.
func Module(release, depends string) []byte {
	names := []byte("\x00.modinfo\x00")
	info := []byte("license=GPL\x00depends=" + depends + "\x00vermagic=" + release + " SMP\x00")
	h := header(elf.ET_REL)
	h.Shoff, h.Shnum, h.Shstrndx = 64, 3, 1
	const start = 4 * 64
	return join(h, []elf.Section64{
		{},
		{Type: uint32(elf.SHT_STRTAB), Off: start, Size: uint64(len(names))},
		{Name: 1, Type: uint32(elf.SHT_PROGBITS), Off: start + uint64(len(names)), Size: uint64(len(info))},
	}, names, info)
}
