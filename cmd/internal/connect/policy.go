package connect

import (
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"github.com/cordon-run/cordon/supervisor/api/spec"
	"github.com/cordon-run/cordon/supervisor/policy"
)

const maxEnclosed = 256 << 10

// EnclosePolicy sends a file's text, since a server reads none for its clients.
func EnclosePolicy(s *spec.Session, files []string) error {
	if len(files) == 0 {
		return nil
	} else if len(files) > 1 {
		return errors.New("a server takes one policy from a client, to stay within beside its own; give one --policy or one --scope")
	}
	f, err := os.Open(files[0])
	if err != nil {
		return fmt.Errorf("read the policy: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxEnclosed+1))
	if err != nil {
		return fmt.Errorf("read the policy: %w", err)
	} else if len(text) > maxEnclosed {
		return fmt.Errorf("%s is over %d KiB, the most that a server takes from a client", files[0], maxEnclosed>>10)
	}
	if _, err := policy.ParseCeiling(files[0], text); err != nil {
		return err
	}
	if !utf8.Valid(text) {
		return fmt.Errorf("%s: a server takes a policy only in UTF-8; save it so", files[0])
	}
	s.Policy, s.PolicyFile, s.ScopeFiles = string(text), "", nil
	return nil
}
