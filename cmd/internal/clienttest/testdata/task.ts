// Usage: task.ts REVISION SERVER TOKEN. SERVER is a URL, or the path of cordon.
// The revision "sdk" takes version 1 of the client.
const [revision, server, token] = process.argv.slice(2);
const [{ Client }, { StdioClientTransport }, { StreamableHTTPClientTransport }, types] = await Promise.all(
  (revision === "sdk"
    ? ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js", "sdk/types.js"]
    : ["client", "client/stdio", "client", "client"]
  ).map((name) => import("@modelcontextprotocol/" + name)),
);

const client = new Client(
  { name: "task", version: "1" },
  { capabilities: { elicitation: {} }, versionNegotiation: { mode: revision === "2026-07-28" ? "auto" : "legacy" } },
);
client.onerror = (error) => {
  if (!closing) {
    console.error(error);
    process.exit(1);
  }
};
let closing = false;
const questions = [];
client.setRequestHandler(revision === "sdk" ? types.ElicitRequestSchema : "elicitation/create", async (request) => {
  questions.push(request.params.message);
  return { action: "accept", content: { choice: "once" } };
});

const transport = server.startsWith("http")
  ? new StreamableHTTPClientTransport(new URL(server), { requestInit: { headers: { Authorization: "Bearer " + token } } })
  : new StdioClientTransport({ command: server, args: ["mcp"] });
// Version 1 tells only its transport what was agreed.
let agreed;
const setVersion = transport.setProtocolVersion?.bind(transport);
if (revision === "sdk") {
  transport.setProtocolVersion = (version) => {
    agreed = version;
    setVersion?.(version);
  };
}
await client.connect(transport);

const call = (name, input, options) =>
  revision === "sdk" ? client.callTool({ name, arguments: input }, undefined, options) : client.callTool({ name, arguments: input }, options);
const text = (result) => (result.isError ? "error: " : "ok: ") + result.content[0].text;

const tools = (await client.listTools()).tools.map((tool) => tool.name);
const source = text(await call("Read", { file_path: "add.sh" }));
const before = text(await call("Bash", { command: "sh test.sh" }));
const edit = text(await call("Edit", { file_path: "add.sh", old_string: "-", new_string: "+" }));

// The tests end only once their output has come as progress.
const progress = [];
let released;
const after = await call("Bash", { command: "sh test.sh" }, {
  onprogress: ({ message }) => {
    progress.push(message);
    released ??= call("Bash", { command: "touch /tmp/seen" });
  },
});
// A file that changes while two calls run is an artifact of the first to end.
const link = [...after.content, ...(await released).content].find((part) => part.type === "resource_link");
const report = (await client.readResource({ uri: link.uri })).contents[0].text;
const image = (await call("Read", { file_path: "pixel.gif" })).content[1];

console.log(JSON.stringify({
  revision: agreed ?? client.getNegotiatedProtocolVersion(), instructions: client.getInstructions(),
  tools, source, before, edit, after: text(after), report, questions, progress, image: `${image.mimeType} ${image.data}`,
}));
closing = true;
await client.close();
