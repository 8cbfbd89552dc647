// Stranger sends frames in rank 1's name, without the token, to the endpoint of tcp;ofi_rxm at the address that it is given.
package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"syscall"

	"github.com/gompi-hpc/gompi/internal/net/libfabric"
)

// The sender's rank and the frame's place in its order lie here in a message.
const sourceAt, sequenceAt = 8, 12

func main() {
	endpoint := must(libfabric.Open(libfabric.Wanted{}))
	defer endpoint.Close()
	to := must(endpoint.Insert(sockaddr(netip.MustParseAddrPort(os.Args[1]))))
	message := must(syscall.Mmap(-1, 0, 128, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANONYMOUS))
	registration := must(endpoint.Register(message, libfabric.Messages))
	context := endpoint.NewContext(1)
	binary.NativeEndian.PutUint32(message[sourceAt:], 1)
	// Most of these are malformed, so a rank that believed them would give up its link to rank 1.
	for length := 1; length <= len(message); length++ {
		binary.NativeEndian.PutUint32(message[sequenceAt:], uint32(length%8))
		send(endpoint, func() error { return endpoint.Send(message[:length], registration, to, context) })
	}
	fmt.Println("sent")
}

func send(endpoint *libfabric.Endpoint, post func() error) {
	err := post()
	for ; errors.Is(err, libfabric.ErrAgain); err = post() {
		must(endpoint.Completions())
	}
	check(err)
	var done []libfabric.Completion
	for len(done) == 0 {
		done = must(endpoint.Completions())
	}
	check(endpoint.Failure(done[0]))
}

func sockaddr(address netip.AddrPort) []byte {
	name := binary.NativeEndian.AppendUint16(nil, syscall.AF_INET)
	name = binary.BigEndian.AppendUint16(name, address.Port())
	return append(name, address.Addr().AsSlice()...)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
