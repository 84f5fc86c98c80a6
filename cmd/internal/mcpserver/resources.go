package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

const (
	artifactPrefix = "cordon://artifacts/"
	// maxResource, once encoded, fits the 10 MiB that the TypeScript client takes in one message.
	maxResource = 4 << 20
	// maxCompletions is the most that the protocol allows.
	maxCompletions = 100
	// oldCodeNotFound is the error of the old revisions for a missing resource.
	oldCodeNotFound = -32002
)

var artifactTemplate = mcp.ResourceTemplate{
	Name: "artifact", URITemplate: artifactPrefix + "{id}{?offset}",
	Description: "A file that a call produced, or its whole output. With an offset, up to 4 MiB from that byte on.",
}

func artifactURI(id string) string { return artifactPrefix + id }

// artifacts lists each once, under its newest path, oldest first.
func (s *Server) artifacts(c *client) ([]supervisor.Artifact, error) {
	session, err := c.place.Peek()
	if service.Is(err, api.NotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	all, err := s.svc.Artifacts(c.caller, session.ID)
	newest := map[string]string{}
	for _, a := range all {
		newest[a.ID] = a.Path
	}
	return slices.DeleteFunc(all, func(a supervisor.Artifact) bool { return newest[a.ID] != a.Path }), err
}

func (s *Server) listResources(c *client, params *mcp.ListResourcesParams) (mcp.Result, error) {
	var start int
	if params != nil && params.Cursor != "" {
		var err error
		if start, err = strconv.Atoi(params.Cursor); err != nil || start < 0 {
			return nil, badCursor(params.Cursor)
		}
	}
	all, err := s.artifacts(c)
	if err != nil {
		return nil, rpcError(err)
	}
	list := &mcp.ListResourcesResult{Resources: []*mcp.Resource{}, Cacheable: private}
	if all = all[min(start, len(all)):]; len(all) > s.resourcePage {
		all, list.NextCursor = all[:s.resourcePage], strconv.Itoa(start+s.resourcePage)
	}
	for _, a := range all {
		list.Resources = append(list.Resources, &mcp.Resource{URI: artifactURI(a.ID), Name: a.Path, MIMEType: a.MediaType, Size: a.Size})
	}
	return list, nil
}

// complete suggests ids for the template, by the start of the id or any part of the path.
func (s *Server) complete(ctx context.Context, req *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
	ids := []string{}
	if p := req.Params; p.Ref != nil && p.Ref.URI == artifactTemplate.URITemplate && p.Argument.Name == "id" {
		all, err := s.artifacts(clientFrom(ctx))
		if err != nil {
			return nil, rpcError(err)
		}
		for _, a := range slices.Backward(all) {
			if strings.HasPrefix(a.ID, p.Argument.Value) || strings.Contains(a.Path, p.Argument.Value) {
				ids = append(ids, a.ID)
			}
		}
	}
	return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{
		Values: ids[:min(len(ids), maxCompletions)], Total: len(ids), HasMore: len(ids) > maxCompletions,
	}}, nil
}

// openArtifact also looks in the session that this one has replaced, so that links keep working.
func (s *Server) openArtifact(c *client, session api.Session, id string) (supervisor.Artifact, io.ReadSeekCloser, error) {
	a, content, err := s.svc.OpenArtifact(c.caller, session.ID, id)
	if former := c.former(session); former != "" && service.Is(err, api.NotFound) {
		return s.svc.OpenArtifact(c.caller, former, id)
	}
	return a, content, err
}

// mendNotFound replaces the SDK's error for a missing resource. That has the new
// code for every revision, and quotes the URI in a way that is not always JSON.
func mendNotFound(req *mcp.ReadResourceRequest, err error) error {
	if err == nil || err.Error() != mcp.ResourceNotFoundError("").Error() {
		return err
	}
	data, _ := json.Marshal(map[string]string{"uri": req.Params.URI}) // It is only text.
	mended := &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: err.Error(), Data: data}
	if req.ProtocolVersion() < firstNew {
		mended.Code = oldCodeNotFound
	}
	return mended
}

func (s *Server) readResource(ctx context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	c, uri := clientFrom(ctx), req.Params.URI
	id, query, inParts := strings.Cut(strings.TrimPrefix(uri, artifactPrefix), "?")
	values, _ := url.ParseQuery(query) // A bad one has no offset.
	offset, err := strconv.ParseInt(values.Get("offset"), 10, 64)
	if inParts && (err != nil || offset < 0) {
		return nil, invalid("the offset in %.200q is not a number of bytes", uri)
	}
	var a supervisor.Artifact
	var content io.ReadSeekCloser
	session, err := c.place.Peek()
	if err == nil {
		a, content, err = s.openArtifact(c, session, id)
	}
	if service.Is(err, api.NotFound) || service.Is(err, api.Gone) {
		return nil, mcp.ResourceNotFoundError(uri)
	} else if err != nil {
		return nil, rpcError(err)
	}
	defer content.Close()

	size, err := content.Seek(0, io.SeekEnd)
	if size > maxResource && !inParts {
		return nil, invalid("the artifact has %d bytes, and one read gives up to %d; read it in parts from %s?offset=0, or run: cordon artifact cat %s", size, maxResource, uri, id)
	}
	offset = min(offset, size)
	data := make([]byte, min(size-offset, maxResource))
	if err == nil {
		_, err = content.Seek(offset, io.SeekStart)
	}
	if err == nil {
		_, err = io.ReadFull(content, data)
	}
	if err != nil {
		return nil, rpcError(err)
	}
	part := &mcp.ResourceContents{URI: uri, MIMEType: a.MediaType, Blob: data}
	if end := offset + int64(len(data)); end < size {
		part.Meta = mcp.Meta{"cordon/next": fmt.Sprintf("%s?offset=%d", artifactURI(id), end)}
	} else if !inParts && isText(data) {
		part.Text, part.Blob = string(data), nil
	}
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{part}}, nil
}

// isText is false for what JSON's escapes would make more than twice maxResource,
// and for nothing, as the SDK would leave an empty text out.
func isText(data []byte) bool {
	encoded := len(data)
	for _, b := range data {
		switch {
		case b == '\n' || b == '\r' || b == '\t' || b == '"' || b == '\\' || b == 0xe2:
			encoded += 3 // At most, as for U+2028.
		case b < ' ' || b == '<' || b == '>' || b == '&':
			encoded += 5
		}
	}
	return len(data) > 0 && encoded <= 2*maxResource && utf8.Valid(data) && !bytes.Contains(data, []byte{0})
}
