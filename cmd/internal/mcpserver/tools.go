package mcpserver

import (
	"context"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
)

// anyTool is the only one that the SDK knows. The name that a client called is in the context, under toolKey.
const anyTool = "any"

type toolKey struct{}

var builtIn = sync.OnceValue(supervisor.Tools)

func hasTool(tools []supervisor.Tool, name string) bool {
	return slices.ContainsFunc(tools, func(t supervisor.Tool) bool { return t.Name == name })
}

// listTools gives a viewer none.
func (s *Server) listTools(ctx context.Context, c *client, params *mcp.ListToolsParams) (mcp.Result, error) {
	if params != nil && params.Cursor != "" { // The list has one page.
		return nil, badCursor(params.Cursor)
	}
	list := &mcp.ListToolsResult{Tools: []*mcp.Tool{}, Cacheable: private}
	if c.caller.MayAct() != nil {
		return list, nil
	}
	session, err := s.enter(ctx, c)
	if err != nil {
		return nil, rpcError(err)
	}
	holder, err := HolderOf(s.svc, c.caller, session.ID)
	if err != nil {
		return nil, rpcError(err)
	}
	defer holder.Close()
	tools, err := holder.SessionTools(ctx, session.ID)
	if err != nil {
		return nil, rpcError(err)
	}
	for _, t := range tools {
		if session.Brief && t.Name == "SendUserMessage" { // Not every client shows the server's instructions.
			t.Description += "\n\n" + supervisor.BriefInstructions
		}
		list.Tools = append(list.Tools, describeTool(t))
	}
	for _, t := range workspaceTools(session) {
		if !hasTool(tools, t.Name) { // A declared tool keeps its name.
			list.Tools = append(list.Tools, describeTool(t.Tool))
		}
	}
	return list, nil
}

func describeTool(t supervisor.Tool) *mcp.Tool {
	var meta mcp.Meta
	// Claude Code otherwise hides them behind a search, and they stand in for its own.
	if slices.Contains([]string{"Bash", "Read", "Write", "Edit", "Glob", "Grep", "SendUserMessage"}, t.Name) {
		meta = mcp.Meta{"anthropic/alwaysLoad": true}
	}
	return &mcp.Tool{Meta: meta, Name: t.Name, Description: t.Description, InputSchema: t.InputSchema, Annotations: &mcp.ToolAnnotations{
		ReadOnlyHint:    t.ReadOnly,
		DestructiveHint: new(!t.ReadOnly && t.Name != "Checkpoint" && t.Name != "SendUserMessage"),
		IdempotentHint:  t.ReadOnly && t.Name != "JobOutput" || slices.Contains([]string{"Write", "JobKill", "Rollback"}, t.Name),
		// Only processes and uploads have a network.
		OpenWorldHint: new(slices.Contains([]string{"Bash", "RunCode", "JobInput", "SendUserMessage"}, t.Name)),
	}}
}

// workspaceTools has none for a session that writes through, which keeps no changes.
func workspaceTools(session api.Session) []workspaceTool {
	if session.Mode == spec.WriteThrough {
		return nil
	}
	return onWorkspace[:]
}
