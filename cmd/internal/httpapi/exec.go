package httpapi

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

func (s *Server) exec(w http.ResponseWriter, r *http.Request, c service.Caller, in *InSession) error {
	_, missing := s.svc.Session(c, in.Session)
	if err := cmp.Or(c.MayAct(), missing, checkUpgrade(w, r)); err != nil {
		return err
	}
	ws := accept(w, r)
	if ws == nil {
		return nil
	}
	var result supervisor.Result
	e, err := s.readExec(ws)
	if err == nil {
		result, err = s.run(ws, c, in.Session, e)
	}
	if p, ok := errors.AsType[*api.Problem](context.Cause(ws.ctx)); ok {
		err = p
	}
	if err != nil {
		ws.close(api.SocketControl{Problem: service.ProblemOf(err)})
	} else {
		ws.close(api.SocketControl{Result: &result})
	}
	return nil
}

func (s *Server) readExec(ws *socket) (api.Exec, error) {
	ctx, cancel := context.WithTimeout(ws.ctx, s.options.Patience)
	defer cancel()
	_, control, err := ws.next(ctx)
	switch e := control.Exec; {
	case err != nil:
		return api.Exec{}, err
	case e == nil:
		return api.Exec{}, malformed(`the first message must be {"exec": …}`)
	case (len(e.Args) > 0) == (e.Script != ""):
		return api.Exec{}, service.Refuse(api.Invalid, "give either args or a script")
	case e.Output != "" && e.Output != api.Merged && e.Output != api.Bounded:
		return api.Exec{}, service.Refuse(api.Invalid, "there is no output %.100q; choose merged or bounded, or leave it out", e.Output)
	}
	return *control.Exec, nil
}

func (s *Server) run(ws *socket, c service.Caller, session string, e api.Exec) (supervisor.Result, error) {
	stdin, input := io.Pipe()
	defer stdin.Close() //nolint:errcheck // A pipe's Close never fails.
	resized := make(chan sandbox.Size, 1)
	go ws.listen(input, func(control api.SocketControl) {
		if control.EOF {
			_ = input.Close() // A pipe's Close never fails.
		}
		if size := control.Resize; size != nil {
			select {
			case <-resized: // Only the last counts.
			default:
			}
			resized <- sandbox.Size(*size)
		}
	})
	asked := func(id string) { ws.tell(ws.ctx, api.SocketControl{Approval: id}) }
	return s.svc.Run(ws.ctx, c, session, e, asked, func(ctx context.Context) supervisor.Command {
		stdout := ws.writer(ctx, api.StdoutMark)
		command := supervisor.Command{Args: e.Args, Script: e.Script, Changes: e.Changes}
		if e.Output != api.Bounded {
			command.Stdout = stdout
		}
		if e.Output == "" {
			command.Stderr = ws.writer(ctx, api.StderrMark)
		}
		start := sync.OnceFunc(func() { ws.tell(stdout.ctx, api.SocketControl{Started: true}) })
		if e.Stdin {
			command.Stdin = wantedInput{stdin, start}
		} else {
			_ = stdin.Close() // What comes all the same is dropped.
			start()
		}
		if e.Terminal != nil {
			command.Terminal, command.NoTimeout = &sandbox.Terminal{Size: sandbox.Size(*e.Terminal), Resized: resized}, true
		}
		return command
	})
}

// A wantedInput asks for the client's input only once a command is there to take
// it, so that a command that is refused uses none up.
type wantedInput struct {
	io.Reader
	ask func()
}

func (w wantedInput) Read(p []byte) (int, error) {
	w.ask()
	return w.Reader.Read(p)
}
