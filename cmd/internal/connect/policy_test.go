package connect

import (
	"strings"
	"testing"

	"github.com/cordon-run/cordon/supervisor/api/spec"
)

func TestAnEndlessPolicyIsRefused(t *testing.T) {
	if err := EnclosePolicy(new(spec.Session), []string{"/dev/zero"}); err == nil || !strings.Contains(err.Error(), "256 KiB") {
		t.Errorf("got %v", err)
	}
}
