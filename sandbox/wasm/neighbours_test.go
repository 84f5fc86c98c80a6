package wasm

import (
	"fmt"
	"io"
	"testing"
)

func TestModulesOfTwoSessionsNeitherSeeNorStarveEachOther(t *testing.T) {
	f, other := newFixture(t), newFixture(t)
	other.host, f.spec.Limits.Memory, other.spec.Limits.Memory = f.host, 96<<20, 96<<20
	const look = "cat f; cat /tmp/f; cat /home/sandbox/f"
	f.prints("put f 1; put /tmp/f 2; put /home/sandbox/f 3; "+look, "1 2 3")
	other.prints(look, "ENOENT ENOENT ENOENT")

	typed, keys := io.Pipe()
	held := other.tool("take 50; say ready; in; put f mine; cat f")
	held.Stdin = typed
	output, wait := other.start(t.Context(), held)
	other.await(output, "ready")
	f.prints("take 50; hoard f", "EMFILE")
	f.fails(f.tool("take 150"), 137)
	fmt.Fprintln(keys, "alive")
	if f.must(keys.Close()); wait().Status != 0 || output.String() != "ready\nalive\nmine\n" || other.box().Watch().Memory != 0 {
		t.Errorf("the other session's module printed %q", output)
	}
}
