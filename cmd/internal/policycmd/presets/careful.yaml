# Cordon's policy, from the "careful" preset: looking, editing, building and testing
# run, and all else asks. Run "cordon policy check" after each change.
version: 1

default: ask        # For what no rule matches: allow, ask or deny.
tier: namespace     # Or microvm, which has a kernel of its own.
limits: {timeout: 5m, memory: 2GiB, pids: 512, disk: 4GiB, output: 30000}

# Pause a session that is refused, or fails in the same way, again and again.
brakes: {denials: 20, repeats: 10, pause: 1m}

# Deny beats ask, and ask beats allow, in any order. Every command of a script must be allowed.
rules:
  - deny: Read(.env)    # Hidden from every tool, Bash included.
    reason: It holds credentials.
  - deny: Read(.env.local)
    reason: It holds credentials.
  - deny: Bash(git push *)
    reason: Leave the commits for a person to push.
  - ask: Edit(.github/workflows/**)
    reason: Workflows run outside the sandbox, with the repository's secrets.

  # The workspace. Read covers Glob and Grep, and Edit covers Write.
  - allow: Read(./**)
  - allow: Edit(./**)

  # Looking around.
  - allow: Bash(cd *)
  - allow: Bash(pwd)
  - allow: Bash(ls *)
  - allow: Bash(cat *)
  - allow: Bash(head *)
  - allow: Bash(tail *)
  - allow: Bash(wc *)
  - allow: Bash(grep *)
  - allow: Bash(echo *)
  - allow: Bash(git status *)
  - allow: Bash(git diff *)
  - allow: Bash(git log *)
  - allow: Bash(git show *)

  # Building and testing. These run the project's own code, which only the sandbox confines.
  - allow: Bash(make test *)
  - allow: Bash(go build *)
  - allow: Bash(go test *)
  - allow: Bash(go vet *)
  - allow: Bash(npm test *)
  - allow: Bash(pytest *)
  - allow: Bash(cargo build *)
  - allow: Bash(cargo test *)

# A policy whose tests fail does not load.
tests:
  - {call: "Bash(cd app && go test ./... 2>&1 | tail -5)", expect: allow}
  - {call: "Write(src/main.go)", expect: allow}
  - {call: "Write(.github/workflows/ci.yml)", expect: ask}
  - {call: "Bash(ls; sudo reboot)", expect: ask}
  - {call: "Bash(sh -c 'git push')", expect: deny}
  - {call: "Read(.env)", expect: deny}
