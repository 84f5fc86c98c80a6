package git

import (
	"strings"
	"testing"
)

// A sandbox can write an index, and the host then changes flags in a copy of it.
func FuzzIndex(f *testing.F) {
	stat, sum := strings.Repeat("\x00", 60), strings.Repeat("s", 20)
	for _, index := range []string{
		"DIRC\x00\x00\x00\x02\x00\x00\x00\x01" + stat + "\x00\x01a\x00" + "link\x00\x00\x00\x01x" + sum,
		"DIRC\x00\x00\x00\x04\x00\x00\x00\x02" + stat + "\x00\x02\x00ab\x00" + stat + "\x40\x02\x40\x00\x01c\x00" + sum,
	} {
		if !new(Index).parse([]byte(index), len(sum)) {
			f.Fatalf("the seed %q is no index", index)
		}
		f.Add([]byte(index))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		x := new(Index)
		if !x.parse(data, 20) && !x.parse(data, 32) {
			return
		}
		for i, at := range x.flagsAt {
			if flags := uint16(data[at])<<8 | uint16(data[at+1]); flags&flagsMeaningful != x.entries[i].flags {
				t.Errorf("the flags of %q are not at %d", x.entries[i].path, at)
			}
		}
	})
}
