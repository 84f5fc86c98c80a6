# shellcheck shell=bash
# The stages of test-vm.sh, for harness.sh.
default_stages=(root delegated fallback restraint quota)

stage_root() {
	user=root kind=marked
	check_command 'cgroup v2'
	check 'conformance' suite namespace.test
}

stage_delegated() {
	user=user kind=owned
	check_command 'cgroup v2'
	# The slowest case tests no limit, and the next stage runs it as this user.
	check 'conformance' suite namespace.test -test.skip 'TestConformance/many_small_files'
}

stage_fallback() {
	user=user kind=foreign
	check_command 'no cgroup'
	check 'conformance' suite namespace.test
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
	check 'vfs' suite vfs.test -rapid.checks=5
}

check_command() {
	check "doctor says $1" doctor "$1"
	check 'run with --diff and --apply' diff_and_apply
	check 'SIGKILL leaves nothing' killed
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
