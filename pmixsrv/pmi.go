package pmixsrv

import (
	"io"
	"net"
)

// servePMI serves a rank's PMI socket until it ends.
func (s *Server) servePMI(_ *proc, conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }
