package transport

// RDMA is a transport whose device reads and writes a peer's registered memory.
// Unlike the other methods, these leave memory in the device's use after they return.
//
// Transfers are not ordered, among themselves or with frames. One that fails costs the link.
// Read, Disconnect and the methods of a Region may be called from inside a call to the Engine or a Completion.
type RDMA interface {
	// Register opens memory, which is not empty, to the peers' Reads, and if writable to
	// their Writes. It returns nil if it cannot: frames must then carry the bytes.
	Register(memory []byte, writable bool) Region
	// Read starts to fill dst, which is not empty, from a peer's region.
	// It returns false, having done nothing, if frames must carry the bytes.
	Read(peer int, dst []byte, from Remote, done Completion) bool
	// Write is Read in the other direction. It completes once the bytes are in the peer's memory.
	Write(peer int, src []byte, to Remote, done Completion) bool
	// DeviceDescriptor is a second Descriptor, or -1. It is apart because it may be a nest of
	// epoll sets, and Linux allows five levels in all.
	DeviceDescriptor() int
	// Disconnect gives up on a peer. Later Polls end its transfers, within seconds, and report it as Lost.
	// It is called again, with ended set, if the peer later proves to have ended.
	Disconnect(peer int, ended bool)
	// MayWrite reports whether a Write that a lost or disconnected peer had begun can still reach
	// a region, even one that is closed. A later Poll makes it false, within seconds.
	MayWrite(peer int) bool
	// Shutdown ends every link and transfer, and may block for a moment. Only Close and Region.Close follow it.
	Shutdown()
}

// A Region is registered memory.
type Region interface {
	// Remote names the region's first byte.
	Remote() Remote
	// Close ends the registration, as Shutdown does too. A transfer that a peer has begun may outlast it, so
	// the memory is free again only when the peers have said that they have finished.
	Close()
	// CloseLater is Close for a region whose reader cannot say so: it follows that peer's Disconnect, or precedes
	// Shutdown. It calls done within a second, once no Read of the peer's can succeed with bytes that are changed afterwards.
	CloseLater(done Completion)
}

// Remote names a byte of a peer's region. The later bytes follow it in Address.
type Remote struct{ Address, Key uint64 }

// A Completion hears of the end of a Read, a Write or a CloseLater.
type Completion interface {
	// Transferred is called once, from inside Poll or Shutdown, when the device has
	// let go of the memory. After an error the memory that was to be filled may hold anything.
	Transferred(err error)
}

// Descriptors returns all that a sleeper watches for t.
func Descriptors(t Transport) []int {
	if rdma, ok := t.(RDMA); ok && rdma.DeviceDescriptor() >= 0 {
		return []int{t.Descriptor(), rdma.DeviceDescriptor()}
	}
	return []int{t.Descriptor()}
}
