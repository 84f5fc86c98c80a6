#!/usr/bin/env bash
# Writes a home folder with a little of all that Cordon stores, as an archive on
# standard output. Run it in a mount namespace of its own. An archive that a
# release wrote never changes; a new format gets another.
set -euo pipefail
mount --bind "$(mktemp -d)" /mnt
export HOME=/mnt
unset CORDON_HOME XDG_STATE_HOME XDG_CONFIG_HOME
mkdir -p ~/app/old ~/.config/cordon
cd ~/app
echo one >edited
echo gone | tee deleted >old/file
{
	cordon policy deny 'Bash(git push *)'
	cordon policy ask 'Bash(make deploy *)'
	for mode in live snapshot; do
		cordon session new --name $mode "$([ $mode = live ] && echo --workspace=. || echo --snapshot)"
		cordon session exec $mode -c 'echo two >edited; rm deleted; rm -r old; mkdir old; ln -s edited link; echo kept >~/note'
		cordon session checkpoint $mode early
		cordon session exec $mode -c 'mkdir out; echo report >out/report.txt'
		cordon session exec $mode -- make deploy </dev/null || true
		cordon session suspend $mode
	done
	cordon run --cache shared -c 'mkdir -p ~/.cache/pip; echo wheel >~/.cache/pip/file'
	cordon token new builder >/dev/null
	id=$(echo '<h1>First</h1>' | cordon artifact publish - --name page.html)
	cordon artifact comment "$id" "A larger heading"
} >&2
stat -c '%i %.9W' . >~/identity
tar -C ~ --create --gzip --xattrs --xattrs-include='user.*' --numeric-owner --owner=0 --group=0 --exclude=run --exclude=cgroups --exclude=work/work --sort=name .
