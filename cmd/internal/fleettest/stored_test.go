package fleettest

import (
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

var storeIn = flag.String("store", "", "only write what this version stores to `FILE`, for the test of a new format")

// A dump is a fleet's streams, and the secret of a token in them.
type dump struct {
	Fleet, Token string
	Streams      []dumpedStream
}

type dumpedStream struct {
	Config   jetstream.StreamConfig
	Messages []*jetstream.RawStreamMsg
}

// decade keeps a dump's session from expiring.
var decade = []string{"--lifetime", "87600h"}

func TestWhatTheFirstFormatStoredOpensWhole(t *testing.T) {
	s := newSite(t, false, "{deny: Bash(seq *)}")
	if *storeIn != "" {
		check(t, os.WriteFile(*storeIn, must(json.Marshal(s.storeSome())), 0o644))
		return
	}
	var d dump
	check(t, json.Unmarshal(must(os.ReadFile("testdata/format1.json")), &d))
	js, _ := s.stream("roll")
	for _, stream := range d.Streams {
		made := must(js.CreateStream(s.ctx, stream.Config))
		t.Cleanup(func() { check(t, js.DeleteStream(s.ctx, made.CachedInfo().Config.Name)) })
		for _, m := range stream.Messages {
			equal(s, must(js.PublishMsg(s.ctx, &nats.Msg{Subject: m.Subject, Header: m.Header, Data: m.Data})).Sequence, m.Sequence)
		}
	}
	s.Fleet = s.cluster.NewFleet(t)
	s.Name, s.Env = d.Fleet, []string{"CORDON_TOKEN=" + adminToken}
	front := s.Fronts(1, decade...)[0]
	s.Client = s.client("http://" + front.Address)
	s.hire(1)

	s.contains(s.request(front, "GET", "/v1/info", d.Token, ""), "200 ", `"builder"`)
	equal(s, len(must(s.Audit(s.ctx, api.AuditQuery{Kind: "call", Limit: 100})).Items), 2)
	var report strings.Builder
	check(t, s.Artifact(s.ctx, "kept", must(s.Call(s.ctx, "kept", "first")).Result.Artifacts[0].ID, &report))
	equal(s, report.String(), "report\n")
	s.prints("kept", "cat link; wc -l <long", "two\n300\n")
	equal(s, must(s.send("kept", bash("", "seq 1"))).Status, supervisor.Denied)
	check(t, s.Rollback(s.ctx, "kept", "early"))
	s.prints("kept", "cat link", "one\n")
}

// storeSome leaves a suspended session, and returns what NATS then has.
func (s *site) storeSome() dump {
	s.Client = s.client("http://" + s.Fronts(1, decade...)[0].Address)
	s.hire(1)
	d := dump{Fleet: s.Name, Token: must(s.NewToken(s.ctx, api.NewToken{Name: "builder", Role: api.Agent})).Secret}
	must(s.NewSession(s.ctx, api.NewSession{Terms: api.Terms{Name: "kept"}}))
	must(s.send("kept", bash("first", "echo one >a; ln -s a link; printf '%s\\n' {1..300} >long; mkdir out; echo report >out/r")))
	must(s.Checkpoint(s.ctx, "kept", "early"))
	s.prints("kept", "echo two >a", "")
	check(s.T, s.workers[0].Stop())
	for _, part := range []string{"ledger", "roll", "contents", "audit"} {
		_, stream := s.stream(part)
		dumped := dumpedStream{Config: stream.CachedInfo().Config}
		for seq := uint64(1); seq <= stream.CachedInfo().State.LastSeq && part != "roll"; seq++ {
			m := must(stream.GetMsg(s.ctx, seq))
			for name := range m.Header {
				if strings.HasPrefix(name, "Nats-") {
					delete(m.Header, name)
				}
			}
			dumped.Messages = append(dumped.Messages, m)
		}
		d.Streams = append(d.Streams, dumped)
	}
	return d
}
