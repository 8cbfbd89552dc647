// Package netif makes the TCP connections between gompi's processes.
//
// A Listener publishes an Endpoint with every address that might reach it. Dial
// races those addresses, and the hello decides which is the real peer. Both hand
// out only connections that have proved the key. Liveness is left to the kernels:
// a process that is merely stopped never times out. The package does not frame,
// encrypt or reconnect.
package netif

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/internal/net/socket"
)

const maxAddresses = 32

// Endpoint says where a Listener may be reached.
type Endpoint struct {
	Port uint16
	// Namespace identifies the listener's network namespace, or is empty if unknown.
	// A dialer in the same one uses loopback.
	Namespace string
	Addrs     []netip.Addr
}

// String gives "PORT/NAMESPACE/ADDR/ADDR...", which every PMI can carry as a value.
func (e Endpoint) String() string {
	parts := []string{strconv.Itoa(int(e.Port)), e.Namespace}
	for _, addr := range e.Addrs {
		parts = append(parts, addr.String())
	}
	return strings.Join(parts, "/")
}

// Vacant reports whether the listener is certain to have closed, which can be known only in its own network namespace.
func (e Endpoint) Vacant() bool {
	return e.Namespace != "" && e.Namespace == localNamespace() && socket.PortIsFree(e.Port)
}

// ParseEndpoint reads what String wrote, with at most 32 addresses.
func ParseEndpoint(text string) (Endpoint, error) {
	bad := func() (Endpoint, error) { return Endpoint{}, fmt.Errorf("%.100q is not a gompi endpoint", text) }
	parts := strings.SplitN(text, "/", 2+maxAddresses)
	port, err := strconv.ParseUint(parts[0], 10, 16)
	if err != nil || port == 0 || len(parts) < 2 {
		return bad()
	}
	e := Endpoint{Port: uint16(port), Namespace: parts[1]}
	for _, part := range parts[2:] {
		addr, err := netip.ParseAddr(part)
		if err != nil || addr.Zone() != "" {
			return bad()
		}
		e.Addrs = append(e.Addrs, addr)
	}
	return e, nil
}
