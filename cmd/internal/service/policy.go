package service

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// maxPolicy is past the size of any that loads.
const maxPolicy = 2 << 20

// base is what the server's flags say of every session.
func (s *Service) base() spec.Session {
	if s.config.Serving == nil {
		return spec.Session{}
	}
	return s.config.Serving.Base
}

func (s *Service) policyFile() string {
	file := cmp.Or(s.base().PolicyFile, policy.UserFile())
	if abs, err := filepath.Abs(file); err == nil && file != "" {
		return abs
	}
	return file
}

func versionOf(text []byte) string { return fmt.Sprintf(`"%.16x"`, sha256.Sum256(text)) }

func (s *Service) readPolicy() ([]byte, error) { return readPolicyAt(s.policyFile()) }

func readPolicyAt(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > maxPolicy:
		return nil, Refuse(api.Conflict, "the policy %s is not a regular file, or is too large", path)
	}
	return os.ReadFile(path)
}

// Policy returns the text of the server's policy, which is empty if it has no file, and its version.
func (s *Service) Policy(c Caller) (text []byte, version string, err error) {
	if err := c.may(oversee); err != nil {
		return nil, "", err
	}
	if s.fleet != nil { // The mirror may have an edit that is not stored yet.
		seq, err := s.store.NewestPolicy(fleetPolicy)
		if err != nil {
			return nil, "", err
		}
		return s.PolicyAt(c, seq)
	}
	text, err = s.readPolicy()
	return text, versionOf(text), err
}

// SetPolicy replaces the policy of this version, or with "*" of any. Open sessions follow it from their next call.
func (s *Service) SetPolicy(c Caller, text []byte, version string) (string, error) {
	if err := c.may(govern); err != nil {
		return "", err
	}
	return s.replacePolicy(c, text, version, api.ViaEditor, "")
}

func (s *Service) replacePolicy(c Caller, text []byte, version string, via api.Via, detail string) (string, error) {
	var revision policy.Revision
	err := s.editPolicy(c, via, func() (string, policy.Revision, error) {
		was, err := s.readPolicy()
		if err != nil {
			return "", revision, err
		}
		if err = policy.ErrChanged; version == versionOf(was) || version == "*" {
			revision, err = policy.ReplaceFile(s.policyFile(), was, text)
		}
		return detail, revision, editProblem(err)
	})
	if !revision.Changed {
		return versionOf(text), err
	}
	change := &audit.PolicyChange{File: revision.Policy.File, Summary: cmp.Or(byToken(c), "replaced by "+detail), Old: revision.OldHash, New: revision.NewHash}
	failure := s.sup.Record(audit.Record{Policy: revision.NewHash, PolicyChange: change})
	return versionOf(text), cmp.Or(err, unrecorded(failure))
}

func byToken(c Caller) string {
	if c.Name == "" {
		return ""
	}
	return "replaced by the token " + c.Name
}

func editProblem(err error) error {
	if err == nil {
		return nil
	} else if errors.Is(err, policy.ErrChanged) {
		problem := Refuse(api.Conflict, "%v; read it again, and send its ETag as If-Match", err)
		problem.Status, problem.Title = http.StatusPreconditionFailed, http.StatusText(http.StatusPreconditionFailed)
		return problem
	} else if _, bad := errors.AsType[policy.FileErrors](err); bad {
		return classify(api.Invalid, err)
	}
	return classify(api.Conflict, err)
}

func unrecorded(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the policy was saved, but that could not be recorded: %w", err)
}
