package benchcmd

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// e2bDriver takes a server's URL and key on each line, and prints the nanoseconds that a sandbox and its first command took.
const e2bDriver = `import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const { Sandbox } = await import(pathToFileURL(process.argv[2]).href);

/** @type {(url: string, apiKey: string) => Promise<bigint>} */
async function time(url, apiKey) {
	const began = process.hrtime.bigint();
	const sandbox = await Sandbox.create({ apiUrl: url, sandboxUrl: url, apiKey, domain: "e2b.invalid" });
	await sandbox.commands.run("true");
	const took = process.hrtime.bigint() - began;
	await sandbox.kill();
	return took;
}

for await (const line of createInterface({ input: process.stdin })) console.log(String(await time(...line.split(" "))));
process.exit(0);
`

// e2b compares what the JavaScript SDK takes against a server, and against one that does nothing.
func (b *bench) e2b() (err error) {
	node, err := b.find("node")
	if err != nil {
		return err
	}
	sdk, err := b.findE2B()
	if err = errors.Join(err, writeFile(b.dir+"/e2b.mjs", e2bDriver)); err != nil {
		return err
	}
	idle, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	empty := &http.Server{Handler: http.HandlerFunc(doNothing), ReadHeaderTimeout: time.Minute}
	go empty.Serve(idle) //nolint:errcheck // The SDK would fail.
	defer empty.Close()  //nolint:errcheck // Nothing more is asked of it.
	s, err := b.serveOnLoopback()
	if err != nil {
		return err
	}
	defer s.stopInto(&err)

	launch := func() (*child, error) { return b.startChild(b.command(nil, node, b.dir+"/e2b.mjs", sdk)) }
	warm, err := launch()
	if err != nil {
		return err
	}
	defer warm.end() //nolint:errcheck // It never fails.
	fresh := func(job string) (sample, error) {
		driver, err := launch()
		if err != nil {
			return sample{}, err
		}
		defer driver.end() //nolint:errcheck // Likewise.
		return driver.time(job)
	}
	for _, race := range []struct {
		id, title string
		every     int
		time      func(job string) (sample, error)
	}{{"e2b-first", "a program's first", slowPeer, fresh}, {"e2b-later", "a later one", 1, warm.time}} {
		against := func(url string) func() (sample, error) {
			return func() (sample, error) {
				taken, err := race.time(url + " " + s.config.Token)
				return taken, errors.Join(err, s.settle())
			}
		}
		table, err := b.timeTable(race.id, "E2B's SDK, a sandbox and its first command: "+race.title, b.rounds, []runner{
			{id: "cordon", name: "cordon serve", cordon: true, every: race.every, run: against(s.config.URL)},
			{id: "nothing", name: "a server that does nothing", every: race.every, run: against("http://" + idle.Addr().String())},
		}, "nothing")
		if err != nil {
			return err
		}
		b.judge("E2B's SDK, "+race.title+" / an idle server", table, "cordon", "nothing", 2)
	}
	return nil
}

// findE2B looks beside each node_modules/.bin on PATH.
func (b *bench) findE2B() (string, error) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		module := filepath.Join(dir, "../e2b")
		var manifest struct{ Version string }
		if data, err := os.ReadFile(module + "/package.json"); err == nil && json.Unmarshal(data, &manifest) == nil {
			b.report.Versions["e2b"] = manifest.Version
			return module + "/dist/index.mjs", nil
		}
	}
	return "", errors.New("npm's e2b is not installed beside a node_modules/.bin on PATH")
}

// doNothing gives the least answers that the SDK takes for success.
func doNothing(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // The SDK reports any failure here.
	switch {
	case r.Method == http.MethodDelete:
		w.WriteHeader(http.StatusNoContent)
	case r.URL.Path == "/process.Process/Start":
		w.Header().Set("Content-Type", "application/connect+json")
		var frames []byte
		for i, text := range []string{`{"event":{"start":{"pid":1}}}`, `{"event":{"end":{"exited":true}}}`, `{}`} {
			frames = append(binary.BigEndian.AppendUint32(append(frames, byte(i&2)), uint32(len(text))), text...)
		}
		_, _ = w.Write(frames)
	default:
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusCreated)
		_, _ = io.WriteString(w, `{"sandboxID":"s","templateID":"base","clientID":"c","envdVersion":"0.6.4","envdAccessToken":"t"}`)
	}
}
