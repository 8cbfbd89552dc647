// Package peercred asks the kernel who holds the other end of a Unix socket.
package peercred

import (
	"cmp"
	"net"

	"golang.org/x/sys/unix"
)

// Of returns the peer's ids as this process's namespaces number them.
func Of(conn *net.UnixConn) (*unix.Ucred, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var cred *unix.Ucred
	var credErr error
	err = raw.Control(func(fd uintptr) { cred, credErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	return cred, cmp.Or(err, credErr)
}
