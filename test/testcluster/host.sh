#!/bin/bash
# Process 1 of one host of a test cluster: host.sh NAME CLUSTER_DIR.
# It furnishes the new namespaces, prints a line, and lives until its input ends.
set -eu
name=$1 dir=$2

# Lays out the node's version 2 cgroup as systemd would. It must run in the node's cgroup namespace.
mount_unified() {
	umount --recursive /sys/fs/cgroup
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	mkdir -p /sys/fs/cgroup/{init.scope,system.slice/slurmd.service}
	echo $$ >/sys/fs/cgroup/init.scope/cgroup.procs
	# Slurm 22.05 overlooks the last controller, so that must not be memory.
	echo +cpuset +cpu +memory +pids | tee /sys/fs/cgroup/{.,system.slice}/cgroup.subtree_control >/dev/null
}

mount --make-rprivate /
echo "$name" >/proc/sys/kernel/hostname
mount -t proc proc /proc
mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/cgroup
mount -t tmpfs -o mode=755 tmpfs /run/cgroup
for link in "$dir/cgroups/$name"/*; do
	[ -d "$link" ] || continue
	mkdir "/run/cgroup/${link##*/}"
	mount --bind "$link" "/run/cgroup/${link##*/}"
	echo $$ >"$link/cgroup.procs"
done
[ ! -d /run/cgroup/unified ] || umount /sys/fs/cgroup # Slurm would find it among the mounts, even hidden
mount -t sysfs sysfs /sys # shows this host's interfaces, and hides the machine's cgroups
mount --move /run/cgroup /sys/fs/cgroup
mount -t tmpfs tmpfs /tmp
mount -t tmpfs tmpfs /dev/shm
mkdir -p /run/munge /run/slurmd /run/etc/{upper,work}

if ! mount -t overlay overlay -o lowerdir=/etc,upperdir=/run/etc/upper,workdir=/run/etc/work /etc 2>/dev/null; then
	cp -a /etc/. /run/etc/upper
	mount --bind /run/etc/upper /etc
fi
rm -rf /etc/slurm /etc/gompi /etc/hosts /etc/nsswitch.conf
mkdir /etc/gompi
ln -s "$dir/etc" /etc/slurm
cp "$dir/hosts" /etc/hosts
printf '%s: files\n' hosts passwd group shadow >/etc/nsswitch.conf
for database in passwd group; do cat "$dir/$database" >>"/etc/$database"; done

# The new cgroup namespace makes /proc/self/cgroup agree with the mounts. bash reaps orphans as it reads.
exec unshare --cgroup bash -ec "$(declare -f mount_unified)"'
	[ ! -d /sys/fs/cgroup/unified ] || mount_unified
	echo ready
	read -r _ || exit 0'
