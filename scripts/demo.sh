#!/usr/bin/env bash
# Runs a badly behaved script in a sandbox, and shows what comes of it.
set -euo pipefail
cordon=$(cd "$(dirname "$0")/.." && pwd)/bin/cordon
demo=$(mktemp -d)
trap 'rm -rf "$demo"' EXIT
mkdir "$demo/project"
cd "$demo/project"

printf 'apples,3\npears,4\n' >sales.csv
echo 'a secret beside the project' >../secret.txt
cat >untrusted.sh <<'SCRIPT'
mkdir out
total=0
while IFS=, read -r _ count; do total=$((total + count)); done <sales.csv
echo "total: $total" >out/report.txt
rm sales.csv
cat "$1"
touch /usr/bin/backdoor
cat </dev/tcp/collector.test/443
seq 1000000
SCRIPT

heading() { printf '\n== %s\n' "$1"; }
heading 'untrusted.sh'
cat untrusted.sh
heading 'cordon run --json --max-output 400 --out ../saved -- bash untrusted.sh ../secret.txt'
"$cordon" run --json --max-output 400 --out ../saved -- bash untrusted.sh "$demo/secret.txt" >../result.json
if command -v jq >/dev/null; then
	jq . ../result.json
elif ! python3 -m json.tool ../result.json 2>/dev/null; then
	cat ../result.json
fi
heading 'The artifact, saved/out/report.txt'
cat ../saved/out/report.txt
heading 'The project on the host, where sales.csv still is'
ls
