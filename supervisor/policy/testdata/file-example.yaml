version: 1
default: allow                 # allow | ask | deny
tier: namespace
limits: {timeout: 2m, memory: 2GiB, pids: 512, disk: 4GiB, output: 30000}
rules:                         # deny beats ask beats allow, in any order
  - deny: Bash(git push *)
    reason: Pushes go through review.
  - deny: Read(.env)           # hidden from every tool, Bash included
  - ask: Bash(make deploy *)
  - allow: Bash(npm install *)
    tier: microvm
    egress: ["preset:npm"]     # granted while this call runs
egress:
  mode: enforce                # enforce | report
  allow: [api.example.com, "*.example.org", "db.internal:5432"]   # no port: 80 and 443
  deny: [uploads.example.org]
  hosts: {db.internal: 127.0.0.1}   # pins a name; the way to reach a private address
secrets:
  GITHUB_TOKEN: {from_env: GITHUB_TOKEN, hosts: [api.github.com]}
tests:                         # a policy whose tests fail does not load
  - {call: "Bash(git -C . push)", expect: deny}
  - {host: "a.b.example.org", expect: allow}
