// Usage: e2b.ts PACKAGE PORT. The policy allows one.test and two.test at PORT.
import assert from "node:assert/strict";
import { test } from "node:test";

const [name, port] = process.argv.slice(2);
const e2b = await import(name);
const { Sandbox } = e2b;

const until = async (happened) => {
  while (!(await happened())) await new Promise((resolve) => setTimeout(resolve, 20));
};
const story = (title, body, options = {}) =>
  test(title, async () => {
    const sandbox = await Sandbox.create(options.template ?? "base", options);
    const run = async (command, how) => (await sandbox.commands.run(command, how)).stdout;
    try {
      await body(sandbox, run);
    } finally {
      await sandbox.kill();
    }
  });

story("commands", async (sandbox, run) => {
  assert.equal(await run("echo $(whoami) $PWD $A $B $(sudo whoami)", { envs: { B: "b c" } }), "user /home/user a b c root\n");
  assert.equal(await run("echo $(whoami) $PWD $B", { user: "root" }), "root /root\n");
  assert.equal(await run("pwd", { cwd: "/tmp" }), "/tmp\n");
  assert.equal(await run(""), "");
  assert.equal(await run("echo ok #" + "x".repeat(200_000)), "ok\n");
  await assert.rejects(run("echo out; echo err >&2; exit 3"), { name: "CommandExitError", exitCode: 3, stdout: "out\n", stderr: "err\n" });
  await assert.rejects(run("pwd", { cwd: "/missing" }), { name: "InvalidArgumentError", message: /\/missing does not exist/ });
  await assert.rejects(run("true", { user: "nobody" }), e2b.AuthenticationError);
  await assert.rejects(run("sleep 300", { timeoutMs: 300 }), e2b.TimeoutError);
  await until(async () => (await sandbox.commands.list()).length === 0);
}, { envs: { A: "a" } });

story("a background command outlasts its connection", async (sandbox) => {
  const first = await sandbox.commands.run("cat; echo end", { background: true, stdin: true, timeoutMs: 0 });
  await first.sendStdin("one\n");
  await until(() => first.stdout === "one\n");
  await first.disconnect();
  const again = await (await Sandbox.connect(sandbox.sandboxId)).commands.connect(first.pid);
  assert.deepEqual((await sandbox.commands.list()).map((p) => [p.pid, p.args[2]]), [[first.pid, "cat; echo end"]]);
  await sandbox.commands.sendStdin(first.pid, "två\n");
  await sandbox.commands.closeStdin(first.pid);
  assert.equal((await again.wait()).stdout, "två\nend\n");
  assert.equal(await sandbox.commands.kill(first.pid), false);

  const [killed, lost] = [await sandbox.commands.run("sleep 300", { background: true }), await sandbox.commands.run("sleep 300", { background: true })];
  await assert.rejects(sandbox.commands.sendStdin(killed.pid, "x"), /without stdin/);
  assert.equal(await killed.kill(), true);
  await assert.rejects(killed.wait(), { exitCode: 137 });
  assert.equal(await sandbox.kill(), true);
  await assert.rejects(lost.wait(), e2b.TimeoutError);
  assert.deepEqual([await sandbox.isRunning(), await sandbox.kill()], [false, false]);
});

story("the policy judges commands and files", async (sandbox, run) => {
  await assert.rejects(run("cd /tmp && sudo git push origin"), /not from a sandbox/);
  await assert.rejects(sandbox.files.write("locked/a", "x"), /denied|denies/);
  await sandbox.files.write("a", "x");
  await assert.rejects(sandbox.files.rename("a", "locked/a"), /denied|denies/);
  assert.equal(await run("ls"), "a\n");
});

story("a terminal", async (sandbox) => {
  let screen = "";
  const terminal = await sandbox.pty.create({ cols: 80, rows: 24, onData: (data) => void (screen += Buffer.from(data)) });
  await sandbox.pty.resize(terminal.pid, { cols: 101, rows: 31 });
  await sandbox.pty.sendInput(terminal.pid, Buffer.from("stty size; exit\n"));
  await terminal.wait();
  assert.match(screen, /31 101/);
});

story("files", async (sandbox, run) => {
  const { files } = sandbox;
  const odd = 'dir/a "b" é & c.txt', bytes = Uint8Array.from({ length: 300_000 }, (_, i) => i);
  assert.deepEqual((await files.write([{ path: odd, data: "text" }, { path: "/data/b", data: bytes.buffer }])).map((f) => f.path), ["/home/user/" + odd, "/data/b"]);
  assert.deepEqual(await files.read("/data/b", { format: "bytes" }), bytes);
  await files.write("dir/z", "zipped", { gzip: true, metadata: { by: "me" } });
  await files.rename("dir/z", "/tmp/moved/z");
  assert.equal(await files.read("/tmp/moved/z"), "zipped");
  await files.write("dir/labelled", "", { metadata: { by: "me" } });
  await run("ln -s labelled dir/link");
  assert.deepEqual((await files.list("dir")).map((e) => [e.name, e.size, e.owner, e.metadata?.by, e.symlinkTarget]), [
    [odd.slice(4), 4, "user", undefined, undefined], ["labelled", 0, "user", "me", undefined], ["link", 8, "user", undefined, "/home/user/dir/labelled"],
  ]);
  assert.deepEqual([await files.makeDir("dir"), await files.makeDir("x/y"), await files.exists("dir/labelled/below")], [false, true, false]);
  await files.remove("dir");
  await assert.rejects(files.read(odd), e2b.FileNotFoundError);
  await assert.rejects(files.read("x"), e2b.InvalidArgumentError);
  await assert.rejects(files.write("/usr/f", "x"), /read-only/);
  await assert.rejects(files.write("/usr/f", "x".repeat(20 << 20)), /read-only/);

  const seen = [];
  const watch = await files.watchDir("x", (e) => void seen.push(e.type + " " + e.name), { recursive: true });
  await files.write("x/y/f", "1");
  await files.remove("x/y/f");
  await until(() => seen.length >= 3);
  assert.deepEqual(seen, ["create y/f", "write y/f", "remove y/f"]);
  await watch.stop();
});

story("signed URLs", async (sandbox) => {
  const form = new FormData();
  form.append("file", new Blob(["signed"]));
  assert.equal((await fetch(await sandbox.uploadUrl("s"), { method: "POST", body: form })).status, 200);
  const url = await sandbox.downloadUrl("s", { useSignatureExpiration: 3600 });
  assert.equal(await (await fetch(url)).text(), "signed");
  for (const [forged, method] of [
    [url.replace("path=s", "path=/etc/passwd"), "GET"], [url.replace("expiration=", "expiration=9"), "GET"], [url + "&username=root", "GET"],
    [url, "POST"], [await sandbox.downloadUrl("s", { useSignatureExpiration: -5 }), "GET"],
  ]) assert.equal((await fetch(forged, { method })).status, 401, forged);
});

story("pause, snapshot and fork", async (sandbox, run) => {
  await run("echo home > f; echo tmp > /tmp/f; sudo sh -c 'echo root > /f'; echo work > /workspace/f");
  const sleeper = await sandbox.commands.run("sleep 300", { background: true, timeoutMs: 0 });
  assert.deepEqual([await sandbox.pause(), await sandbox.pause(), await sandbox.isRunning(), (await sandbox.getInfo()).state], [true, false, false, "paused"]);
  await assert.rejects(run("true"), e2b.SandboxNotFoundError);
  await sandbox.connect();
  assert.match(await run(`grep State /proc/${sleeper.pid}/status`), /sleeping|running/);

  const snapshot = await sandbox.createSnapshot({ name: "saved-" + name });
  const [fork] = await sandbox.fork();
  await run("echo changed > f");
  for (const copy of [fork, await Sandbox.create("saved-" + name)]) {
    assert.equal((await copy.commands.run("cat f /tmp/f /f /workspace/f; echo $A")).stdout, "home\ntmp\nroot\nwork\na\n");
    await copy.kill();
  }
  assert.deepEqual(await sandbox.listSnapshots().nextItems(), [snapshot]);
  assert.deepEqual([await Sandbox.deleteSnapshot(snapshot.snapshotId), await Sandbox.deleteSnapshot(snapshot.snapshotId)], [true, false]);

  await sandbox.pause({ keepMemory: false });
  await sandbox.connect();
  assert.deepEqual([await sandbox.commands.list(), await run("cat f")], [[], "changed\n"]);
}, { envs: { A: "a" } });

story("a timeout pauses one that asks for it, and a request wakes it", async (sandbox, run) => {
  await sandbox.setTimeout(1000);
  await until(async () => (await sandbox.getInfo()).state === "paused");
  assert.equal(await run("echo awake"), "awake\n");
}, { lifecycle: { onTimeout: "pause", autoResume: true } });

test("lists filter and page", async () => {
  const metadata = { "a b&c": "100% é=+" + name };
  const made = [];
  for (const own of [metadata, {}, metadata, metadata]) made.push(await Sandbox.create({ metadata: own }));
  await made[2].pause();
  const ids = async (query) => {
    const pages = [];
    for (const paginator = Sandbox.list({ query, limit: 2 }); paginator.hasNext; ) pages.push((await paginator.nextItems()).map((s) => made.findIndex((m) => m.sandboxId === s.sandboxId)));
    return pages;
  };
  assert.deepEqual(await ids({ metadata }), [[3, 2], [0]]);
  assert.deepEqual(await ids({ metadata, state: ["paused"] }), [[2]]);
  await made[3].setTimeout(1000);
  await until(async () => !(await made[3].isRunning()));
  await assert.rejects(Sandbox.connect(made[3].sandboxId), e2b.SandboxNotFoundError);
  await Promise.all(made.map((s) => s.kill()));
});

story("a template's limits, and metrics", async (sandbox, run) => {
  assert.equal((await sandbox.getInfo()).memoryMB, 128);
  await run("head -c 3000000 /dev/urandom > f");
  const [metric] = (await sandbox.getMetrics()).slice(-1);
  assert.deepEqual([metric.memTotal, metric.diskUsed >= 3_000_000], [128 << 20, true]);
  await assert.rejects(run(`python3 -c 'b"x" * 200_000_000; import time; x = b"x" * int(2e8); time.sleep(300)'`), { stderr: /Out of memory/ });
}, { template: "small" });

story("network settings only narrow", async (sandbox, run) => {
  const reached = async () => await run(`for h in one two three; do curl -sf http://$h.test:${port}/ >/dev/null && printf "$h "; done; true`);
  assert.equal(await reached(), "one ");
  await assert.rejects(run(`curl -sf http://two.test:${port}/`), { stderr: /Blocked.*own network settings/ });
  for (const [settings, want] of [[{ allowInternetAccess: false }, ""], [{ denyOut: ["127.0.0.0/8"] }, ""], [{ denyOut: ["192.0.2.1"] }, "one two "], [{}, "one two "]]) {
    await sandbox.updateNetwork(settings);
    assert.equal(await reached(), want, JSON.stringify(settings));
  }
  await sandbox.updateNetwork({ allowOut: ["two.test"], denyOut: ["0.0.0.0/0"] });
  await sandbox.pause({ keepMemory: false });
  await sandbox.connect();
  assert.equal(await reached(), "two ");
}, { network: { allowOut: ["one.test", "three.test"], denyOut: ["0.0.0.0/0"] } });

test("what is not offered is refused by name", async () => {
  await assert.rejects(Sandbox.create("missing"), /template "missing" not found: this server has base, small/);
  await assert.rejects(Sandbox.create("code-interpreter-v1"), /code-interpreter kernel/);
  await assert.rejects(Sandbox.create({ network: { allowPublicTraffic: true } }), /public ingress/);
  await assert.rejects(Sandbox.create({ volumeMounts: { "/v": "v" } }), /volumes/);
  await assert.rejects(e2b.Volume.create("v"), /volumes/);
  await assert.rejects(e2b.Template.build(e2b.Template().fromImage("a.test/b"), "t"), /template builds/);
  await assert.rejects(Sandbox.create({ apiKey: "e2b_" + "0".repeat(40) }), e2b.AuthenticationError);
  await assert.rejects(Sandbox.create({ timeoutMs: 100 * 3600_000 }), /at most 24h/);
});
