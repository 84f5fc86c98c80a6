package main

import "testing"

func TestTheAuditLogTellsWhatRan(t *testing.T) {
	u := newUser(t)
	u.policy("rules: [{deny: Bash(git push *)}]")
	u.prints(`for i in 1 2 3 4; do cordon run --empty -c "X_TOKEN=dummy-value expr 4000 + 567" & done | uniq; wait`, "4567\n")
	u.fails("cordon run --empty -- git push", 126, "git push")

	u.prints(`cordon audit ls --status ok | grep -c 'Bash(X_TOKEN=__MASKED__ expr'`, "4\n")
	u.prints(`cordon audit ls --action deny | grep -c 'denied .*Bash(git push)'`, "1\n")
	u.prints(`cordon audit export >log.jsonl; grep -cw -e dummy-value -e '4567\\n' log.jsonl || true`, "0\n")
	u.ok(`cordon audit verify log.jsonl --head "$(cordon audit verify | sed -n 's/^head //p')"`)
	u.prints(`sed 2d log.jsonl | cordon audit verify - || echo $?`, "record 2 was removed\n1\n")

	u.ok("cordon policy replay --check")
	u.prints(`cordon policy replay --check <(echo 'version: 1') >report || echo $?; head -1 report`, "1\n1 call: deny -> allow\n")
}
