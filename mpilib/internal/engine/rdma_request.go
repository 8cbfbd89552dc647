package engine

import "github.com/gompi-hpc/gompi/mpilib/internal/transport"

// StartRead starts to fill dst from a rank's region, and returns nil if frames must carry the bytes.
// Nothing but the device ends the request, so neither cancelling nor revoking hastens it.
func (c *Comm) StartRead(dst []byte, rank int, from transport.Remote) *Request {
	return c.startRDMA(transport.RDMA.Read, dst, rank, from)
}

// StartWrite is StartRead in the other direction. The request completes once the bytes are in the rank's memory.
func (c *Comm) StartWrite(src []byte, rank int, to transport.Remote) *Request {
	return c.startRDMA(transport.RDMA.Write, src, rank, to)
}

// Region and Remote are those of package transport.
type (
	Region = transport.Region
	Remote = transport.Remote
)

type rdmaMethod func(link transport.RDMA, peer int, local []byte, remote transport.Remote, done transport.Completion) bool

func (c *Comm) startRDMA(start rdmaMethod, local []byte, rank int, remote transport.Remote) *Request {
	peer := c.Peer(rank)
	link := c.e.RDMA(peer)
	if link == nil || c.err != nil || c.e.PeerErr(peer) != nil {
		return nil
	}
	t := &deviceTransfer{peer: c.e.peer(peer)}
	if !start(link, peer, local, remote, t) {
		return nil
	}
	t.request = c.NewServiceRequest("", t)
	t.request.Describe(rank, AnyTag)
	return t.request
}

// A deviceTransfer owns the request of a Read or a Write.
type deviceTransfer struct {
	request *Request
	peer    *peer
}

func (*deviceTransfer) Cancel(error) {}

func (t *deviceTransfer) Transferred(err error) {
	e := t.request.comm.e
	switch {
	case err == nil:
	case e.stopped:
		err = errSessionClosed
	default:
		e.lose(t.peer, Died, err)
		err = t.peer.err
	}
	t.request.Complete(err)
}
