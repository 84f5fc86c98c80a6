#!/bin/bash
# The tests that run inside vm-test.sh's machine, as its first process.
set -uo pipefail
export PATH=/opt/cordon:/usr/bin:/usr/sbin LANG=C.UTF-8 CI=true CORDON_TEST_BIN=/opt/cordon
cgroups=/sys/fs/cgroup

# Each stage sets user, and kind: how that user's cgroups come.
#   marked   systemd's Delegate=yes for root
#   owned    handed over to the user
#   foreign  root's, and not given to Cordon
stage_root() {
	user=root kind=marked
	check_command 'cgroup v2'
	check 'conformance' suite namespace
}

stage_delegated() {
	user=user kind=owned
	check_command 'cgroup v2'
	# The slowest case tests no limit, and the next stage runs it as this user.
	check 'conformance' suite namespace -test.skip 'TestConformance/many_small_files'
}

stage_fallback() {
	user=user kind=foreign
	check_command 'no cgroup'
	check 'conformance' suite namespace
}

# Root could rearrange any cgroup, and a user their own.
stage_restraint() {
	user=root kind=foreign
	check 'a cgroup without the mark is left alone' unaltered alone
	kind=marked
	check 'a marked cgroup with another process is left alone' unaltered shared
	check 'a threaded cgroup is left alone' unaltered threaded
	user=user kind=owned
	check 'an owned cgroup with another process is left alone' unaltered shared
}

# Slow when emulated, so it runs only when named.
stage_quota() {
	user=root kind=foreign
	check 'a project quota stops what the watchdog cannot see' project_quota
}

stage_vfs() {
	user=user kind=foreign
	check 'vfs' suite vfs -rapid.checks=5
}

check_command() {
	check "doctor says $1" doctor "$1"
	check 'run with --diff and --apply' diff_and_apply
	check 'SIGKILL leaves nothing' killed
}

# check NAME COMMAND...: the command stops at its first failure.
check() {
	local start=$SECONDS verdict=ok
	(
		set -e
		cd "$(as_user mktemp -d)"
		"${@:2}"
	) >/run/output 2>&1
	# As a condition, the subshell would ignore set -e.
	# shellcheck disable=SC2181
	if [ $? != 0 ]; then
		verdict=FAIL failures=$((failures + 1))
		cat /run/output
	fi
	printf '%-4s %s: %s (%d s)\n' $verdict "$stage" "$1" $((SECONDS - start))
}

fail() {
	echo "$*"
	exit 1
}

as_user() { (become "$@"); }

become() {
	local home=/scratch/$user
	exec setpriv --reuid "$user" --regid "$user" --clear-groups \
		env USER="$user" HOME="$home" TMPDIR="$home/tmp" CORDON_HOME="$home/state" "$@"
}

new_cgroup() {
	cgroup=$(mktemp -d $cgroups/test.slice/XXXXXX.scope)
	chmod 755 "$cgroup"
	case $kind in
	marked) python3 -Sc 'import os, sys; os.setxattr(sys.argv[1], "trusted.delegate", b"1")' "$cgroup" ;;
	owned) chown "$user:" "$cgroup"{,/cgroup.procs,/cgroup.subtree_control,/cgroup.threads} ;;
	esac
}

enter_cgroup() {
	echo 0 >"$cgroup/cgroup.procs"
	become "$@"
}

# Runs a command as the only process of a new cgroup.
scoped() {
	new_cgroup
	(enter_cgroup "$@")
}

within() {
	local deadline=$((SECONDS + $1))
	until "${@:2}"; do
		[ $SECONDS -lt $deadline ] || return 1
		sleep 0.1
	done
}

sandbox_cgroups() { find "$cgroup" -type d -name 'cordon-*'; }
is_clear() { [ -z "$(sandbox_cgroups)" ] && grep -qx 'populated 0' "$cgroup/cgroup.events"; }

# Shows failed and slow tests as they end, which plain -test.v would not.
suite() {
	new_cgroup
	(enter_cgroup "$1.test" -test.v=test2json -test.timeout=15m "${@:2}") 2>&1 |
		sed -un 's/\x16//g; /^=== /d; /^ *--- PASS: .*([0-4]\.[0-9]*s)$/d; s/^/     /p' >/dev/console
	within 10 is_clear || fail "left behind: $(sandbox_cgroups)"
}

doctor() {
	scoped cordon doctor --json | tee /run/doctor
	python3 - "$1" <<'PYTHON'
import json, sys
details = {f["subject"]: f["detail"] for f in json.load(open("/run/doctor"))["findings"]}
for limit in "memory", "pids", "cpus":
    detail = details["namespace " + limit]
    assert sys.argv[1] in detail and ("held by cgroup v2" in detail) == (sys.argv[1] == "cgroup v2"), detail
PYTHON
}

diff_and_apply() {
	local edit='echo new >f; git mv dir moved'
	as_user sh -ec 'git init -q; mkdir dir; echo old | tee f >dir/g; git add .; git -c user.name=t -c user.email=t@t.test commit -qm first'
	scoped cordon run --diff -c "$edit" | tee /run/patch
	grep -qx +new /run/patch
	as_user git apply --check </run/patch
	[ -z "$(as_user git status --porcelain)" ] || fail '--diff changed the host'
	scoped cordon run --apply -c "$edit"
	[ "$(as_user git status --porcelain | tee /dev/fd/2)" = $' M f\nR  dir/g -> moved/g' ] || fail '--apply gave the wrong state'
	[ -z "$(find . ! -user "$user")" ] || fail '--apply left files of another owner'
}

killed() {
	new_cgroup
	: >/run/started
	enter_cgroup cordon run -c 'setsid sleep 300 & echo started; sleep 300' >/run/started &
	within 60 grep -q started /run/started || fail 'the command did not start'
	[ "$kind" = foreign ] || [ -n "$(sandbox_cgroups)" ] || fail 'the sandbox has no cgroup'
	kill -KILL $!
	within 5 is_clear || fail "left behind: $(sandbox_cgroups; cat "$cgroup/cgroup.events")"
}

# Each file is deleted and closed, and lives on in a mapping.
project_quota() {
	scoped cordon doctor | grep 'held by a project quota'
	head -c 30M /dev/zero >base
	cat >fill.py <<'PYTHON'
import ctypes, sys, tempfile
for _ in range(int(sys.argv[2])):
    with tempfile.TemporaryFile(dir=sys.argv[1]) as f:
        f.write(bytes(2 << 20))
        f.flush()
        ctypes.CDLL(None).mmap(None, 4096, 1, 1, f.fileno(), 0)
PYTHON
	for dir in /workspace /tmp; do
		scoped cordon run --snapshot --disk 16m python3 fill.py $dir 4
		if scoped cordon run --snapshot --disk 16m python3 fill.py $dir 20 2>/run/why; then fail "$dir took 40 MiB"; fi
		grep 'Disk quota exceeded' /run/why
	done
	if scoped cordon run --disk 16m -c 'for i in {1..40}; do head -c 1M /dev/zero >$i; done' 2>/run/why; then fail 'it took 40 MiB'; fi
	grep 'disk limit of 16MiB' /run/why
}

cgroup_state() {
	find $cgroups -type d -printf '%p %u %m\n' | sort
	grep -H '' "$cgroup"/{cgroup.subtree_control,cgroup.procs,memory.max,pids.max,cpu.max} $cgroups/{.,test.slice}/cgroup.subtree_control
}

unaltered() {
	new_cgroup
	# These two controllers can be enabled in a cgroup that holds processes.
	[ "$1" != threaded ] || echo '+cpu +pids' >"$cgroup/cgroup.subtree_control"
	if [ "$1" = shared ]; then
		sleep 300 &
		trap 'kill $!' EXIT
		echo $! >"$cgroup/cgroup.procs"
	fi
	cgroup_state >/run/before
	(enter_cgroup cordon doctor --json) | tee /run/doctor
	grep -q 'RLIMIT_NPROC (no cgroup' /run/doctor
	(enter_cgroup cordon run -- true)
	cgroup_state | diff /run/before -
}

# The rest of what systemd would set up.
ulimit -Hn 524288
mount --make-rshared /
mkdir $cgroups/{init.scope,test.slice}
echo $$ >$cgroups/init.scope/cgroup.procs
for dir in $cgroups{,/test.slice}; do echo '+cpu +memory +pids' >"$dir/cgroup.subtree_control"; done
for user in root user; do install -d -m 700 -o $user -g $user /scratch/$user{,/tmp}; done

echo "== Linux $(uname -r)"
[ $# -gt 0 ] || set -- root delegated fallback restraint quota
failures=0
for stage; do
	# Never as a condition, which would switch off set -e in its checks.
	if declare -F "stage_$stage" >/dev/null; then
		"stage_$stage"
	else
		echo "FAIL there is no stage named $stage"
		failures=$((failures + 1))
	fi
done
if [ $failures = 0 ]; then echo '== All stages passed'; else echo "== Failures: $failures"; fi
stty onlcr # Waits until the console has sent everything.
busybox reboot -f
