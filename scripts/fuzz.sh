#!/bin/sh
# Runs every fuzz target, one after another, and prints how many inputs each tried.
#
#   scripts/fuzz.sh [TIME [PACKAGE...]]    by default 20s each, in ./...
#
# $FUZZ selects targets by a regular expression, and $FUZZ_WORKERS is the number of
# processes, by default one a processor. Go saves an input that fails in the package's
# testdata/fuzz, where it is a test from then on: commit it with the fix.
set -eu
cd "$(dirname "$0")/.."
time=${1:-20s}
[ $# = 0 ] || shift
[ $# != 0 ] || set -- ./...

# Reading the sources spares compiling the packages that have no target.
files=$(go list -f '{{range .TestGoFiles}}{{$.Dir}}/{{.}}
{{end}}{{range .XTestGoFiles}}{{$.Dir}}/{{.}}
{{end}}' "$@")
targets=$(echo "$files" | while read -r file; do
	[ -z "$file" ] || sed -n "s|^func \(Fuzz[[:alnum:]_]*\)(.*|\1|p" "$file" | grep -E "${FUZZ:-.}" | while read -r name; do
		dir=${file%/*}
		echo ".${dir#"$(pwd -P)"}:$name"
	done
done)
if [ -z "$targets" ]; then
	echo "fuzz.sh: no fuzz target in $* matches ${FUZZ:-.}" >&2
	exit 2
fi

status=0
for target in $targets; do
	package=${target%:*} name=${target##*:}
	# By default Go spends up to a minute on shrinking each input that reaches new code.
	if log=$(go test "$package" -vet=off -run '^$' -fuzz "^$name\$" -fuzztime "$time" -fuzzminimizetime 20x \
		-parallel "${FUZZ_WORKERS:-$(nproc)}" 2>&1); then
		inputs=$(echo "$log" | sed -n 's/.*execs: \([0-9]*\).*/\1/p' | tail -n 1)
		if [ -n "$inputs" ]; then
			echo "ok   $package $name: $inputs inputs"
			continue
		fi
		log="$log
It tried no new input: it was skipped, or its seeds took all of the time."
	fi
	printf '%s\nFAIL %s %s\n' "$log" "$package" "$name"
	status=1
done
exit $status
