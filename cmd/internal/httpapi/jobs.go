package httpapi

import (
	"context"
	"encoding/json"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// InJob is the input of a route below a job.
type InJob struct {
	InSession
	Job string `path:"job" doc:"The job that a result named."`
}

// jobFields has the fields of every job tool's input.
type jobFields struct {
	Command    string `json:"command,omitempty"`
	Background bool   `json:"run_in_background,omitempty"`
	Stdin      bool   `json:"open_stdin,omitempty"`
	Timeout    int64  `json:"timeout,omitempty"`
	Job        string `json:"job,omitempty"`
	Wait       int64  `json:"wait,omitempty"`
	Input      string `json:"input,omitempty"`
	Close      bool   `json:"close,omitempty"`
}

// jobRoutes are short for calls, and so pass the same policy.
func jobRoutes(r router) {
	call := func(ctx context.Context, c service.Caller, session, id, name string, fields jobFields) (supervisor.Result, error) {
		input, err := json.Marshal(fields)
		if err != nil {
			return supervisor.Result{}, err
		}
		return r.svc.Do(ctx, c, session, supervisor.Call{ID: id, Name: name, Input: input}, 0)
	}
	returns(r, op("startJob", "POST /sessions/{session}/jobs", "Run a command in the background").at(byService).about("The result's job names it."),
		func(ctx context.Context, c service.Caller, in *sessionWith[api.NewJob]) (supervisor.Result, error) {
			j := in.Body
			return call(ctx, c, in.Session, j.ID, "Bash", jobFields{Command: j.Command, Background: true, Stdin: j.Stdin, Timeout: j.TimeoutMS})
		})
	lists(r, op("listJobs", "GET /sessions/{session}/jobs", "List background jobs").at(ifHeld),
		func(ctx context.Context, c service.Caller, in *InSession) ([]supervisor.Job, error) {
			return r.svc.Jobs(ctx, c, in.Session)
		})
	type reading struct {
		InJob
		WaitMS int64 `query:"wait_ms" minimum:"0" maximum:"86400000" doc:"How long to wait for the job's end."`
	}
	returns(r, op("readJob", "POST /sessions/{session}/jobs/{job}/read", "Take a job's output since the last read").at(byService),
		func(ctx context.Context, c service.Caller, in *reading) (supervisor.Result, error) {
			return call(ctx, c, in.Session, "", "JobOutput", jobFields{Job: in.Job, Wait: in.WaitMS})
		})
	type writing struct {
		InJob
		Body api.JobInput
	}
	returns(r, op("writeJob", "POST /sessions/{session}/jobs/{job}/write", "Write to a job's standard input").at(byService),
		func(ctx context.Context, c service.Caller, in *writing) (supervisor.Result, error) {
			return call(ctx, c, in.Session, in.Body.ID, "JobInput", jobFields{Job: in.Job, Input: in.Body.Input, Close: in.Body.Close})
		})
	returns(r, op("killJob", "DELETE /sessions/{session}/jobs/{job}", "End a job, and take the rest of its output").at(byService),
		func(ctx context.Context, c service.Caller, in *InJob) (supervisor.Result, error) {
			return call(ctx, c, in.Session, "", "JobKill", jobFields{Job: in.Job})
		})
}
