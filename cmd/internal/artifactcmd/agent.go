package artifactcmd

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/cordon-run/cordon/cmd/internal/connect"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/published"
)

// isAgent leaves it to the next request to say what is wrong with the server or the token.
func isAgent(ctx context.Context, link *connect.Link) bool {
	info, _ := link.Info(ctx)
	return info.Role == api.Agent
}

type toolInput struct {
	Action   string `json:"action"`
	ID       string `json:"id,omitempty"`
	Thread   string `json:"thread,omitempty"`
	Text     string `json:"text,omitempty"`
	Path     string `json:"file_path,omitempty"`
	Name     string `json:"name,omitempty"`
	Note     string `json:"note,omitempty"`
	Base     int    `json:"base,omitempty"`
	ReadOnly bool   `json:"read_only,omitempty"`
}

// byTool is how an agent's token writes: under the policy, in a session that lasts for the call.
func byTool(ctx context.Context, link *connect.Link, in toolInput, file []byte) (done published.Outcome, err error) {
	session, err := link.NewSession(ctx, api.NewSession{Empty: true})
	if err != nil {
		return done, err
	}
	defer link.RemoveSession(context.WithoutCancel(ctx), session.ID) //nolint:errcheck // Then it expires.
	if in.Path != "" {
		if _, err := link.Upload(ctx, session.ID, in.Path, bytes.NewReader(file), false); err != nil {
			return done, err
		}
	}
	input, err := json.Marshal(in)
	if err != nil {
		return done, err
	}
	result, err := link.Do(ctx, session.ID, supervisor.Call{Name: "Artifact", Input: input}, api.CallOptions{})
	switch {
	case err != nil:
		return done, err
	case result.Status == supervisor.NeedsApproval:
		return done, errors.New("the policy asks before an agent does this, and this command cannot wait for the answer; call the Artifact tool in a session")
	case result.IsError || result.Published == nil:
		return done, errors.New(result.Content)
	}
	return *result.Published, nil
}
