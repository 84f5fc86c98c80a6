#!/busybox sh
# The first process of the emulated machine. It mounts what systemd would.
set -e
/busybox mount -t devtmpfs -o nosuid dev /dev
for module in /modules/*; do /busybox insmod "$module"; done

/busybox mkdir /sys
/busybox mount -t sysfs sys /sys
disk() {
	for block in /sys/block/vd*; do
		[ "$(/busybox cat "$block/serial")" != "$1" ] || echo "/dev/${block##*/}"
	done
}
/busybox mount -t ext4 -o ro "$(disk root)" /root
/busybox mount -t ext4 -o prjquota "$(disk scratch)" /root/scratch
/busybox umount /sys

cd /root
/busybox mount --move /dev dev
/busybox mkdir dev/pts dev/shm
/busybox ln -s /proc/self/fd dev/fd
/busybox ln -s fd/0 dev/stdin
/busybox ln -s fd/1 dev/stdout
/busybox ln -s fd/2 dev/stderr
/busybox mount -t devpts -o nosuid,noexec,mode=620 devpts dev/pts
/busybox mount -t proc -o nosuid,nodev,noexec proc proc
/busybox mount -t sysfs -o nosuid,nodev,noexec sys sys
/busybox mount -t cgroup2 -o nosuid,nodev,noexec,nsdelegate,memory_recursiveprot cgroup2 sys/fs/cgroup
for dir in dev/shm run tmp var/tmp; do
	/busybox mount -t tmpfs -o nosuid,nodev tmpfs $dir
done
/busybox ip link set lo up
exec /busybox switch_root /root /opt/cordon/harness.sh "$@"
