package client

import (
	"errors"
	"io"
	"net"
	"testing"

	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
)

// Every rank of a node sees its server die, so each way of seeing it must leave the report to one.
func TestAServerThatDiesInTheHandshakeIsNoServer(t *testing.T) {
	for name, die := range map[string]func(*net.TCPConn){
		"reset":  func(conn *net.TCPConn) { _ = conn.SetLinger(0) },
		"closed": func(conn *net.TCPConn) { _ = conn.CloseWrite(); _, _ = io.Copy(io.Discard, conn) },
		"half an answer": func(conn *net.TCPConn) {
			_, _ = conn.Write([]byte{0})
			_ = conn.CloseWrite()
			_, _ = io.Copy(io.Discard, conn)
		},
	} {
		t.Run(name, func(t *testing.T) {
			server, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
			if err != nil {
				t.Fatal(err)
			}
			defer server.Close()
			go func() {
				if conn, err := server.AcceptTCP(); err == nil {
					_, _ = conn.Read(make([]byte, 1))
					die(conn)
					_ = conn.Close()
				}
			}()
			target := pmix.Target{Address: server.Addr().(*net.TCPAddr).AddrPort(), Proc: pmix.Proc{Namespace: "job"}}
			err = openPMIx(t.Context(), &managerWatch{h: &ess.Handle{}}, target, ess.Options{})
			if cause, _ := errors.AsType[*launcherError](err); cause == nil || !cause.noServer {
				t.Errorf("got %v, want it to say that there is no server", err)
			}
		})
	}
}
