# Cordon's policy, from the "open" preset: every call runs in its sandbox without
# asking, but for the few below. Run "cordon policy check" after each change.
version: 1

default: allow      # For what no rule matches: allow, ask or deny.
tier: namespace     # Or microvm, which has a kernel of its own.
limits: {timeout: 2m, memory: 2GiB, pids: 512, disk: 4GiB, output: 30000}

# Deny beats ask, and ask beats allow, in any order.
rules:
  - deny: Read(.env)    # Hidden from every tool, Bash included.
    reason: It holds credentials.
  - deny: Bash(git push *)
    reason: Leave the commits for a person to push.
  - deny: Bash(npm publish *)
    reason: Releases are made by a person.

# A policy whose tests fail does not load.
tests:
  - {call: "Bash(make test)", expect: allow}
  - {call: "Bash(git -C . push)", expect: deny}
  - {call: "Read(.env)", expect: deny}
