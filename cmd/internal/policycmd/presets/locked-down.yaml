# Cordon's policy, from the "locked-down" preset: the workspace can be read, and all
# else is denied. Run "cordon policy check" after each change.
version: 1

default: deny       # For what no rule matches: allow, ask or deny.
mode: plan          # The sandbox makes the workspace read-only.
tier: namespace     # Or microvm, which has a kernel of its own.
limits: {timeout: 30s, memory: 512MiB, pids: 128, disk: 256MiB, output: 30000}

# After this many refusals in a row, the session rests.
brakes: {calls_per_hour: 1000, denials: 10, repeats: 5, pause: 5m}

# Deny beats ask, and ask beats allow, in any order. Every command of a script must be allowed.
rules:
  - deny: Read(.env*)   # Hidden from every tool, Bash included.
    reason: It may hold credentials.
  - deny: Read(*.{pem,key})
    reason: It may hold a private key.

  - allow: Read(./**)   # Covers Glob and Grep.
  - allow: Bash(cd *)
  - allow: Bash(pwd)
  - allow: Bash(ls *)
  - allow: Bash(cat *)
  - allow: Bash(head *)
  - allow: Bash(tail *)
  - allow: Bash(wc *)
  - allow: Bash(grep *)

# A policy whose tests fail does not load.
tests:
  - {call: "Read(README.md)", expect: allow}
  - {call: "Bash(grep -r TODO . | head)", expect: allow}
  - {call: "Read(certs/server.key)", expect: deny}
  - {call: "Write(README.md)", expect: deny}
  - {call: "Bash(ls; python3 setup.py)", expect: deny}
