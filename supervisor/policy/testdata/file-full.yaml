# Every key of the format.
$schema: policy.schema.json
version: 1
default: ask
mode: plan
tier: microvm
image: base
images: [base, node]
only:
  - src/**
limits: {timeout: 90s, memory: 512MiB, cpus: 0.5, pids: 64, disk: 1GiB, output: 2KiB, require: true}
rules:
  - allow: Bash(npm install *)   # café
    reason: Installs run scripts.
    tier: microvm
    image: node
    limits: {timeout: 10m}
    egress: ["preset:npm"]
  - ask: Bash(make *)
  - deny: Read(.env)
hooks:
  - {tools: [Bash], command: [./check.sh, --level, 3.10], timeout: 5s}
brakes: {calls_per_hour: 600, denials: 0, repeats: 3, pause: 0}
egress:
  mode: report
  allow: [API.Example.com.]
  ask: ["*.example.org"]
  deny: [10.0.0.0/8]
  hosts: {db.internal: 127.0.0.1}
  http:
    - {host: api.example.com, allow: [get /v1/**], deny: [/v1/admin/**]}
  limits: {connections: 100, bytes: 1GiB, idle: 10m}
  roots: [corp.pem]
wasm:
  interpreters:
    Py: {module: python.wasm, args: [-c, "{code}"], env: {PYTHONHOME: /usr/local}, folders: {/usr/local/lib: lib}}
  tools:
    Resize: {module: resize.wasm, description: Resizes., schema: {}}
secrets:
  A: {from_env: TOKEN, hosts: [api.example.com]}
  B: {from_file: token.txt, hosts: [api.example.com]}
audit: {keep: 90d, max_size: 1GiB}
tests:
  - {call: "Read(.env)", expect: deny, tier: microvm}
  - {host: "a.example.org", expect: ask}
  - {host: api.example.com, request: GET /v1/admin/users, expect: deny}
