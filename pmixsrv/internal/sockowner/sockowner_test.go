package sockowner

import (
	"net"
	"net/netip"
	"os"
	"testing"

	"github.com/gompi-hpc/gompi/pmixsrv/internal/procwatch"
)

func TestSocketOwner(t *testing.T) {
	for name, owner := range map[string]func(client, server netip.AddrPort) (Owner, error){
		"sock_diag": diagOwner, "either": socketOwner,
		"proc": func(client, server netip.AddrPort) (Owner, error) {
			return tableOwner(string(must(os.ReadFile("/proc/net/tcp"))), client, server)
		},
	} {
		l := must(net.Listen("tcp", "127.0.0.1:0"))
		defer l.Close()
		conn := must(net.Dial("tcp", l.Addr().String()))
		client, server := conn.LocalAddr().(*net.TCPAddr).AddrPort(), l.Addr().(*net.TCPAddr).AddrPort()
		if got, err := owner(client, server); err != nil || int(got.UID) != os.Geteuid() || (procwatch.Caller{Socket: got.Inode}).Find(os.Getpid()) != os.Getpid() {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
		_ = conn.Close()
		if got, err := owner(client, server); err == nil {
			t.Errorf("%s: a closed socket passes for user %d", name, got.UID)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
