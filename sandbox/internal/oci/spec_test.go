package oci

import (
	"testing"

	"github.com/cordon-run/cordon/sandbox"
)

func TestSwapAddsNothingToMemory(t *testing.T) {
	const limit = 64 << 20
	if m := Resources(sandbox.Limits{Memory: limit}).Memory; *m.Limit != limit || m.Swap == nil || *m.Swap != limit {
		t.Errorf("got %+v", m)
	}
}
