package policy

import (
	"errors"
	"testing"
	"time"

	"github.com/cordon-run/cordon/netpolicy"
)

func TestOnlyAllowAllows(t *testing.T) {
	for action, want := range map[Action]Action{Allow: Allow, Ask: Ask, Deny: Deny, "": Deny, "yes": Deny} {
		c, err := NewClassifier(Policy{Default: action})
		if err != nil && action == "yes" {
			continue
		} else if err != nil {
			t.Fatal(err)
		}
		if got := c.Decide(Call{Tool: "Bash", Script: "true"}); got.Action != want || got.Reason == "" {
			t.Errorf("%q gives %+v", action, got)
		}
	}
	if Default().Validate() != nil || (Policy{}).Validate() == nil {
		t.Error("the default must be valid, and the zero value not")
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"30000": 30000, "12b": 12, "1k": 1024, "512m": 512 << 20, "512 MB": 512 << 20, "256MiB": 256 << 20, "256Mi": 256 << 20, "1.5G": 3 << 29,
	} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("%q gives %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "MB", "-1", "1e3", "1,5G", "0x10", "NaN", "1ib", "1mm", "1 0", "1_0", "9999999999T"} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("%q gives %d", text, got)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{"30": 30 * time.Second, "1.5": 1500 * time.Millisecond, "1m 30s": 90 * time.Second, "2 H": 2 * time.Hour} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	if _, err := ParseDuration("soon"); err == nil {
		t.Error("soon is a duration")
	}
}

func TestACeilingsHostsAreNotGiven(t *testing.T) {
	own, errOwn := Parse("own", []byte("version: 1"))
	inner, errInner := NewClassifier(own)
	ceiling, errCeiling := NewClassifier(Policy{Egress: &netpolicy.Policy{Allow: []string{"a.test"}}})
	if err := errors.Join(errOwn, errInner, errCeiling); err != nil {
		t.Fatal(err)
	}
	if alone, within := ceiling.DecideHost("a.test", 443), inner.Within(ceiling).DecideHost("a.test", 443); alone.Action != netpolicy.Allow || within.Action != netpolicy.Deny {
		t.Errorf("got %+v and %+v", alone, within)
	}
}
