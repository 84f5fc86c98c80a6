package service

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// accessToken lasts as long as the owner's own token: one that replaces that gives another.
func accessToken(k store.LeaseKey) string {
	sum := sha256.Sum256(fmt.Appendln(nil, k.Secret, k.Token.CreatedAt.UnixMilli()))
	return hex.EncodeToString(sum[:])
}

// AccessToken lets whoever has it use one sandbox's processes and files, and nothing else.
func (s *Service) AccessToken(l store.Leased) (string, error) {
	k, err := s.store.LeaseKey(l.ID)
	return accessToken(k), unlessRemoved(l.ID, err)
}

// FindAccess returns the sandbox whose access token fits, and that token.
func (s *Service) FindAccess(fits func(token string) bool) (id, token string, err error) {
	keys, err := s.store.LeaseKeys()
	for _, k := range keys {
		if token := accessToken(k); fits(token) {
			return k.ID, token, nil
		}
	}
	return "", "", err
}

// AdmitTo is Admit by a sandbox's access token. The Caller is its owner, and must be used for that sandbox alone.
func (s *Service) AdmitTo(ctx context.Context, id, token string) (_ context.Context, done func(), err error) {
	return s.admit(ctx, id+" "+token, func() (Caller, error) {
		k, err := s.store.LeaseKey(id)
		switch t := k.Token; {
		case errors.Is(err, store.ErrMissing):
			return Caller{}, noSession(id)
		case err != nil:
			return Caller{}, err
		case subtle.ConstantTimeCompare([]byte(token), []byte(accessToken(k))) != 1:
			return Caller{}, Refuse(api.Unauthorized, "the access token is not this sandbox's, or the key that it came with has been revoked")
		case t.Name == adminName:
			return Caller{Name: adminName, Role: api.Admin}, nil
		case t.Role == "" || expired(t):
			return Caller{}, Refuse(api.Unauthorized, "the key that owns the sandbox has expired, or been revoked")
		}
		return Caller{Name: k.Token.Name, Role: k.Token.Role}, nil
	})
}

// unlessPaused is perform for a sandbox, which may have been paused since the request was let in.
func (s *Service) unlessPaused(ctx context.Context, c Caller, id string, o order) (supervisor.Result, error) {
	do, overtaken := o.do, false
	o.do = func(ctx context.Context, session *supervisor.Session, call string) supervisor.Result {
		if overtaken = s.pauseOf(id) != ""; overtaken {
			return supervisor.Result{Status: supervisor.Cancelled, Content: "The sandbox was paused, so the call did not run."}
		}
		return do(ctx, session, call)
	}
	result, err := s.perform(ctx, c, id, o)
	if overtaken {
		defer s.leasing.lock(id)()
		if s.pauseOf(id) == store.KeepFiles { // The call may have opened it again.
			s.logFailure("suspend a session", s.suspend(s.seize(id), errSuspended))
		}
	}
	return result, err
}

func (s *Service) pauseOf(id string) store.Pause {
	l, _ := s.store.Leased(id) // The call meets the same fault.
	return l.Paused
}

// Command runs one, which ends with ctx, and waits for an approval up to wait.
func (s *Service) Command(ctx context.Context, c Caller, ref string, command supervisor.Command, wait time.Duration) (supervisor.Result, error) {
	script := command.Script
	if len(command.Args) > 0 {
		script = cli.ShellJoin(command.Args...)
	}
	return s.unlessPaused(ctx, c, ref, order{
		name: command.Tool(), input: inputOf("command", script), wait: wait,
		expect: func(session *supervisor.Session) {
			if command.Stdin == nil {
				session.Expect(supervisor.Call{Name: "Bash"})
			}
		},
		do: func(ctx context.Context, session *supervisor.Session, id string) supervisor.Result {
			started := command.Started
			command.ID, command.Started = id, func(pid int) {
				session.KeepStopped() // A pause may have come since, as while it waited for approval.
				if started != nil {
					started(pid)
				}
			}
			return session.Run(ctx, command)
		},
	})
}

// File is Command for a program's use of files.
func (s *Service) File(ctx context.Context, c Caller, ref string, call supervisor.FileCall, wait time.Duration) (_ supervisor.Result, errno syscall.Errno, err error) {
	var output gate
	defer output.shut()
	name := call.Tool()
	if call.Into = output.guard(call.Into); call.Each != nil {
		each := call.Each
		call.Each = func(e sandbox.FileEvent) error {
			output.mu.Lock()
			defer output.mu.Unlock()
			if output.closed {
				return io.ErrClosedPipe
			}
			return each(e)
		}
	}
	result, err := s.unlessPaused(ctx, c, ref, order{name: name, input: inputOf("file_path", call.Path), wait: wait,
		do: func(ctx context.Context, session *supervisor.Session, id string) (result supervisor.Result) {
			call.ID = id
			result, errno = session.File(ctx, call)
			return result
		},
	})
	return result, errno, err
}
