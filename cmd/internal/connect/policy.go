package connect

import (
	"errors"
	"fmt"
	"os"
	"unicode/utf8"

	"github.com/cordon-run/cordon/supervisor/api/spec"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// EnclosePolicy sends a file's text, since a server reads none for its clients.
func EnclosePolicy(s *spec.Session, files []string) error {
	if len(files) == 0 {
		return nil
	} else if len(files) > 1 {
		return errors.New("a server takes one policy from a client, to stay within beside its own; give one --policy or one --scope")
	}
	text, err := os.ReadFile(files[0])
	if err != nil {
		return fmt.Errorf("read the policy: %w", err)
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
