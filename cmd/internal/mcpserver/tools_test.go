package mcpserver

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
)

func (p *peer) tools() map[string]*mcp.Tool {
	tools := map[string]*mcp.Tool{}
	for _, tool := range must(p.ListTools(p.ctx, nil)).Tools {
		if tools[tool.Name] != nil {
			p.Errorf("%s is listed twice", tool.Name)
		}
		tools[tool.Name] = tool
	}
	return tools
}

func TestTools(t *testing.T) {
	s := newSite(t, "")
	p := s.connect(newHTTP, mcp.ClientOptions{})
	contains(t, p.InitializeResult().Instructions, "sandbox", "/workspace", "reviewed and applied")
	tools := p.tools()
	equal(t, len(tools), len(supervisor.Tools())+4)
	for name, want := range map[string]string{
		"Bash": "destructive open", "Read": "read-only idempotent", "Write": "destructive idempotent", "Edit": "destructive",
		"JobOutput": "read-only", "Diff": "read-only idempotent", "Checkpoint": "", "Rollback": "destructive idempotent",
	} {
		a := tools[name].Annotations
		for word, is := range map[string]bool{"read-only": a.ReadOnlyHint, "destructive": *a.DestructiveHint, "idempotent": a.IdempotentHint, "open": *a.OpenWorldHint} {
			if is != strings.Contains(want, word) {
				t.Errorf("%s: %s is %v", name, word, is)
			}
		}
	}

	for name, want := range map[string]bool{"Bash": true, "SendUserMessage": true, "Rollback": false} {
		equal(t, tools[name].Meta["anthropic/alwaysLoad"] == true, want)
	}

	failed := p.call(bash("echo no; exit 3"))
	equal(t, failed.text, "no\n[exit code 3]")
	equal(t, *failed.ExitCode, 3)
	equal(t, failed.StructuredContent, nil)
	contains(t, p.call(params("Read", `{"path": "a.txt"}`)).text, "path")
	contains(t, p.call(&mcp.CallToolParams{Name: "Bash"}).text, "command")
	for _, name := range []string{"Nothing", "bash", anyTool} {
		_, err := p.CallTool(s.ctx, params(name, "{}"))
		fails(t, err, "there is no tool")
	}

	s.write(s.project+"/../m.wasm", "\x00asm\x01\x00\x00\x00")
	s.write(s.policyFile, "version: 1\nwasm: {tools: {Diff: {module: m.wasm, description: Ours.}}}\nrules: [{deny: 'Tool(Diff)', reason: It is the declared one.}]")
	equal(t, p.tools()["Diff"].Description, "Ours.")
	contains(t, p.call(params("Diff", "{}")).text, "It is the declared one")
}

func TestWriteThroughHasNoWorkspaceTools(t *testing.T) {
	s := newSite(t, "")
	must(s.svc.NewSession(s.ctx, service.User, api.NewSession{Session: spec.Session{Workspace: s.project, Mode: spec.WriteThrough}, Terms: api.Terms{Name: "w"}}))
	p := s.dial(adminToken, "/v1/sessions/w/mcp", lastOld, mcp.ClientOptions{})
	contains(t, p.InitializeResult().Instructions, "at once")
	equal(t, len(p.tools()), len(supervisor.Tools()))
}

func TestWorkspaceTools(t *testing.T) {
	p := newSite(t, "").connect(oldHTTP, mcp.ClientOptions{})
	equal(t, p.call(params("Changes", "{}")).text, "No file has changed.")
	p.call(bash(`echo two >a.txt; mkdir d; echo x >'d/é "b'; echo y >'d b'; seq 20000 >dd`))
	equal(t, p.call(params("Changes", `{"path": "/workspace/d/"}`)).text, `added "d/é \"b"`+"\n")
	for path, want := range map[string]string{"a.txt": "-one\n+two\n", "d": "+x\n", "./d b": "+y\n"} {
		diff := p.call(params("Diff", fmt.Sprintf(`{"path": %q}`, path))).text
		contains(t, diff, want)
		equal(t, strings.Count(diff, fileHeader), 1)
	}
	var whole bytes.Buffer
	check(t, here{p.svc, service.User}.Diff(p.ctx, ownName, &whole))
	var pages []string
	for offset := "0"; offset != ""; {
		text, more, _ := strings.Cut(p.call(params("Diff", `{"offset": `+offset+`}`)).text, "[The whole has")
		pages, offset = append(pages, text), strings.TrimPrefix(regexp.MustCompile(`offset \d+`).FindString(more), "offset ")
	}
	equal(t, strings.Join(pages, "") == whole.String() && len(pages) > 3, true)
	contains(t, p.call(params("Diff", `{"offset": -1}`)).text, "cannot take this input", "offset")

	made := p.call(with(params("Checkpoint", `{"name": "good"}`), idKey, "c")).text
	equal(t, p.call(with(params("Checkpoint", `{"name":"good"}`), idKey, "c")).text, made)
	equal(t, len(must(p.svc.Checkpoints(p.ctx, service.User, ownName))), 1)
	contains(t, p.call(with(params("Rollback", `{"checkpoint": "good"}`), idKey, "c")).text, "another call")
	p.call(bash("rm a.txt"))
	contains(t, p.call(params("Rollback", `{"checkpoint": "god"}`)).text, `There are: start, `, `"good"`)
	equal(t, p.call(params("Rollback", `{"checkpoint": "good"}`)).Status, supervisor.OK)
	contains(t, p.call(bash("cat a.txt")).text, "two\n")
}

func TestPatchFilterTakesAnyPieces(t *testing.T) {
	const wanted = fileHeader + "a/b b/b\n+diff --git a/a b/a\n\n"
	patch := fileHeader + "a/a b/a\n+1\n" + wanted + fileHeader + "a/c b/c\n+2\n"
	for size := 1; size <= len(patch); size++ {
		var out strings.Builder
		f := &patchFilter{to: &out, keep: view{Path: "b"}.covers}
		for i := 0; i < len(patch); i += size {
			must(f.Write([]byte(patch[i:min(i+size, len(patch))])))
		}
		equal(t, out.String(), wanted)
	}
}

func TestProgressAndCancellation(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		p := newSite(t, "", func(s *site) { s.heartbeat = 10 * time.Millisecond }).connect(w, mcp.ClientOptions{})
		cancel := p.start(bash("(setsid sleep 600 &); echo started >&2; sleep 600"))
		p.awaitProgress("still running")
		cancel()
		p.awaitCancelled()
		p.prints("cat /proc/[0-9]*/comm | grep -c sleep || true", "0\n")
	})
}

func TestProgressSplitsNoCharacter(t *testing.T) {
	p := &progress{written: make(chan struct{}, 1)}
	must(p.Write([]byte("a\xe2\x82")))
	equal(t, p.take(0), "a")
	must(p.Write([]byte("\xac")))
	equal(t, p.take(0), "€")
	must(p.Write(append(make([]byte, 1<<20), "end"...)))
	equal(t, p.take(0)[progressBytes-3:], "end")
}

func TestAnIDRunsOnce(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		p := newSite(t, "").connect(w, mcp.ClientOptions{})
		const count = "echo >>n; wc -l <n"
		equal(t, p.call(with(bash(count), idKey, "a")).text, "1\n")
		equal(t, p.call(with(bash(count), idKey, "a")).text, "1\n")
		p.prints(count, "2\n")
		contains(t, p.call(with(bash("true"), idKey, "a")).text, "another call")
		_, err := p.CallTool(p.ctx, with(bash(count), idKey, 7))
		fails(t, err, "must be a string")
	})
}

func TestCancellingACallWithAnID(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		p := newSite(t, "", func(s *site) {
			// Only over HTTP does a client that cancels also break the connection.
			if s.reissueGrace = time.Hour; !w.stdio {
				s.reissueGrace = time.Millisecond
			}
		}).connect(w, mcp.ClientOptions{})
		p.start(with(bash("echo started; sleep 600"), idKey, "a"))()
		p.awaitCancelled()
	})
}

func TestABrokenCallIsJoined(t *testing.T) {
	p := newSite(t, "", func(s *site) { s.reissueGrace = time.Hour }).connect(newHTTP, mcp.ClientOptions{})
	const command = "echo >>n; mkfifo /tmp/go; echo started; cat /tmp/go; wc -l <n"
	p.start(with(bash(command), idKey, "a"))()
	p.until("the server saw the client go", func() bool {
		p.web.mu.Lock()
		defer p.web.mu.Unlock()
		return len(p.web.requests) == 0
	})
	p.call(bash("echo on >/tmp/go"))
	equal(t, p.call(with(bash(command), idKey, "a")).text, "started\non\n1\n")
}

func TestImagesAndResources(t *testing.T) {
	s := newSite(t, "", func(s *site) { s.resourcePage = 10 })
	var picture bytes.Buffer
	check(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 3, 2))))
	s.write(s.project+"/p.png", picture.String())
	p := s.connect(newHTTP, mcp.ClientOptions{})
	equal(t, len(must(p.ListResources(s.ctx, nil)).Resources), 0)
	equal(t, len(must(s.svc.Sessions(service.User))), 0)

	shown := p.call(params("Read", `{"file_path": "p.png"}`)).Content[1].(*mcp.ImageContent)
	equal(t, shown.MIMEType+string(shown.Data), "image/png"+picture.String())

	links := map[string]string{}
	for _, content := range p.call(bash("mkdir out; cp p.png out; cd out; echo é >t.txt; : >empty; seq 700000 >big")).Content[1:] {
		links[content.(*mcp.ResourceLink).Name] = content.(*mcp.ResourceLink).URI
	}
	read := func(uri string) *mcp.ResourceContents {
		return must(p.ReadResource(s.ctx, &mcp.ReadResourceParams{URI: uri})).Contents[0]
	}
	equal(t, read(links["out/t.txt"]).Text, "é\n")
	equal(t, string(read(links["out/p.png"]).Blob), picture.String())
	equal(t, read(links["out/empty"]).Blob != nil, true)
	first := read(links["out/big"] + "?offset=0")
	last := read(first.Meta["cordon/next"].(string))
	equal(t, bytes.Count(append(first.Blob, last.Blob...), []byte("\n")), 700000)
	equal(t, last.Meta["cordon/next"], nil)
	for uri, says := range map[string]string{
		links["out/big"]: "?offset=0", links["out/big"] + "?offset=-1": "not a number", artifactURI("0123"): "not found", "file:///etc/passwd": "not found",
	} {
		_, err := p.ReadResource(s.ctx, &mcp.ReadResourceParams{URI: uri})
		fails(t, err, says)
	}
	template := must(p.ListResourceTemplates(s.ctx, nil)).ResourceTemplates[0].URITemplate
	ids := must(p.Complete(s.ctx, &mcp.CompleteParams{
		Ref: &mcp.CompleteReference{Type: "ref/resource", URI: template}, Argument: mcp.CompleteParamsArgument{Name: "id", Value: "t.txt"},
	})).Completion.Values
	equal(t, artifactURI(strings.Join(ids, " ")), links["out/t.txt"])

	many := p.call(bash("for n in {1..22}; do echo $n >$n; done"))
	equal(t, len(many.Content), 1+maxLinks)
	contains(t, many.text, "2 more artifacts")
	listed := map[string]bool{}
	for resource, err := range p.Resources(s.ctx, nil) {
		check(t, err)
		listed[resource.URI] = true
	}
	equal(t, len(listed), 26)

	early := s.dial(adminToken, "/mcp", "2025-03-26", mcp.ClientOptions{}).call(bash("echo new >new"))
	equal(t, len(early.Content), 1)
	contains(t, early.text, artifactURI(early.Artifacts[0].ID))
}
