package testcluster

import "testing"

// ShowSysctl makes one of a host's files under /proc/sys/kernel, such as "yama/ptrace_scope", read
// as value, and hides the real ones. The kernel behaves as before. The cluster must not be borrowed.
func (c *Cluster) ShowSysctl(t testing.TB, host, name, value string) {
	t.Helper()
	c.Root(t, host, `set -e
[ "$(stat -f -c %T /proc/sys/kernel)" = tmpfs ] || mount -t tmpfs -o mode=755 tmpfs /proc/sys/kernel
mkdir -p /proc/sys/kernel/yama
echo "$2" >"/proc/sys/kernel/$1"`, name, value)
}
