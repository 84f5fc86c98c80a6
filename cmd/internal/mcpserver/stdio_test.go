package mcpserver

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/cordon-run/cordon/cmd/internal/service"
)

func TestBadLines(t *testing.T) {
	const withoutID = `{"jsonrpc":"2.0","error":`
	s := newSite(t, "", func(s *site) { s.heartbeat = time.Hour })
	in, out := s.stdio()
	answers := bufio.NewReader(out)
	send := func(line string) { must(io.WriteString(in, line+"\r\n")) }
	gets := func(line string, parts ...string) {
		t.Helper()
		send(line)
		contains(t, must(answers.ReadString('\n')), parts...)
	}
	gets("\uFEFF"+initialize, "serverInfo")
	gets("\n \nhello", withoutID, "-32700")
	gets(`{"id":"x","params":{"id":1,`, `"id":"x"`, "-32700")
	gets(`{"jsonrpc":"1.0","id":2,"method":"ping"}`, `"id":2`, "-32600")
	gets(`{"jsonrpc":"2.0","id":{},"method":"ping"}`, withoutID, "-32600")
	gets("null", "-32600")
	gets("[]", "-32600")
	gets(strings.Repeat("[", 1<<20), "depth")
	gets(`{"jsonrpc":"2.0","id":3,"method":"nothing"}`, `"id":3`, "-32601")
	gets(`{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{"name":[]}}`, `"id":4`, "error")
	gets(`{"jsonrpc":"2.0","id":4,"method":"tools/call","params":null}`, `"id":4`, "error")
	gets(`{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{"name":"Bash","arguments":7}}`, `"id":4`, `"isError":true`)
	gets(`{"jsonrpc":"2.0","id":4,"method":"resources/list","params":null}`, `"resources":[]`)
	gets(`{"jsonrpc":"2.0","id":4,"method":"tools/list","params":{"cursor":"1"}}`, "-32602", "cursor")
	gets(`{"jsonrpc":"2.0","id":4,"method":"resources/read","params":{"uri":"a\u0007"}}`, "-32002", `"uri":"a\u0007"`)
	gets(rawBash("5", "echo \xff"), `"id":5`, `"isError":true`)
	gets(rawBash("6", strings.Repeat("x", maxMessage)+`\"}`), `"id":6`, "16 MiB")
	gets("["+ping+`,{"jsonrpc":"2.0","method":"notifications/initialized"},`+rawBash("7", "echo hi")+"]", `[{`, `"id":1`, `"id":7`)

	// Neither the answer nor its last words may follow the cancellation.
	stubborn := rawBash("8", "trap 'echo late' TERM; echo started; sleep 600 & wait; sleep 600")
	gets(strings.Replace(stubborn, `"name"`, `"_meta":{"progressToken":1},"name"`, 1), "started")
	gets(rawBash("8", "true"), withoutID, "still open")
	send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":8}}`)
	gets(ping, `"id":1,"result":{}`)
	s.until("the call ended", func() bool {
		calls := must(s.svc.Calls(service.User, ownName, 0))
		return calls[len(calls)-1].Status != ""
	})
	in.Close()
	equal(t, string(must(io.ReadAll(answers))), "")
}

func TestInitializeSettlesOnAnOldRevision(t *testing.T) {
	s := newSite(t, askAll)
	in, out := s.stdio()
	answers := bufio.NewReader(out)
	hello := strings.NewReplacer("2025-03-26", firstNew, `"capabilities":{}`, `"capabilities":{"elicitation":{}}`).Replace(initialize)
	must(io.WriteString(in, hello+"\n"))
	welcome := must(answers.ReadString('\n'))
	contains(t, welcome, `"protocolVersion":"`+lastOld, `"tools":{}`, `"resources":{}`, `"prompts":{}`) // No list announces its changes.
	must(io.WriteString(in, rawBash("1", "true")+"\n"))
	question := must(jsonrpc.DecodeMessage(must(answers.ReadBytes('\n'))))
	if req, ok := question.(*jsonrpc.Request); !ok || req.Method != "elicitation/create" {
		t.Errorf("got %s, want a request", must(jsonrpc.EncodeMessage(question)))
	}
}

func FuzzOutline(f *testing.F) {
	f.Add(`{"id":"\\","a":[{"id":2}]}`, 7)
	f.Add(`"}\"{"`, -1)
	f.Fuzz(func(t *testing.T, params string, id int) {
		outlineOf([]byte(params)).id()
		messages, _, failure := decode([]byte(params))
		equal(t, len(messages) == 0, failure != nil)
		if json.Valid([]byte(params)) && id == int(int32(id)) {
			equal(t, outlineOf(fmt.Appendf(nil, `{"params":[%s],"id":%d}`, params, id)).id(), must(jsonrpc.MakeID(float64(id))))
		}
	})
}
