package supervisor

import (
	"testing"

	"github.com/cordon-run/cordon/supervisor/policy"
)

func TestASessionAtItsDiskLimitLeavesAnotherWorking(t *testing.T) {
	p := policy.Default()
	p.Limits.Disk = 8 << 20
	full := open(t, SessionOptions{Policy: &p})
	other, err := full.sup.NewSession(t.Context(), SessionOptions{Policy: &p})
	must(t, err)
	defer func() { must(t, other.Close()) }()
	expect(t, other.Run(t.Context(), Command{Script: "head -c 3M /dev/zero > a; sleep 300 & echo $! > pid"}), OK, "")
	expect(t, full.Run(t.Context(), Command{Script: "for f in a b c; do head -c 4M /dev/zero > $f; done; sleep 100"}), Failed, "disk limit")
	expect(t, other.Run(t.Context(), Command{Script: "head -c 3M /dev/zero > b && kill $(< pid)"}), OK, "")
	expect(t, full.Run(t.Context(), Command{Script: "echo more > more"}), Failed, "still over its disk limit")
}
