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
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/settings"
)

const maxAddresses = 32

// Endpoint says where a Listener may be reached.
type Endpoint struct {
	Port uint16
	// Stack identifies the listener's network namespace, or is empty if unknown.
	// A dialer in the same one uses loopback.
	Stack string
	Addrs []netip.Addr
}

// String gives "PORT/STACK/ADDR/ADDR...", which every PMI can carry as a value.
func (e Endpoint) String() string {
	parts := []string{strconv.Itoa(int(e.Port)), e.Stack}
	for _, addr := range e.Addrs {
		parts = append(parts, addr.String())
	}
	return strings.Join(parts, "/")
}

// ParseEndpoint reads what String wrote, with at most 32 addresses.
func ParseEndpoint(text string) (Endpoint, error) {
	bad := func() (Endpoint, error) { return Endpoint{}, fmt.Errorf("%.100q is not a gompi endpoint", text) }
	parts := strings.SplitN(text, "/", 2+maxAddresses)
	port, err := strconv.ParseUint(parts[0], 10, 16)
	if err != nil || port == 0 || len(parts) < 2 {
		return bad()
	}
	e := Endpoint{Port: uint16(port), Stack: parts[1]}
	for _, part := range parts[2:] {
		addr, err := netip.ParseAddr(part)
		if err != nil || addr.Zone() != "" {
			return bad()
		}
		e.Addrs = append(e.Addrs, addr)
	}
	return e, nil
}

var localStack = sync.OnceValue(func() string {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	var namespace unix.Stat_t
	if err != nil || len(boot) < 36 || unix.Stat("/proc/self/ns/net", &namespace) != nil {
		return ""
	}
	return fmt.Sprintf("%s%x", boot[24:36], namespace.Ino)
})

// address is one of this host's addresses.
type address struct {
	Interface string
	Prefix    netip.Prefix
}

// localAddresses returns the addresses at which other hosts might reach this one.
func localAddresses() ([]address, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("cannot list the network interfaces: %w", err)
	}
	var found []address
	for _, ifc := range interfaces {
		if ifc.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, err := ifc.Addrs()
		if err != nil {
			return nil, fmt.Errorf("cannot list the addresses of %s: %w", ifc.Name, err)
		}
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil && routable(prefix.Addr()) {
				found = append(found, address{ifc.Name, prefix})
			}
		}
	}
	return found, nil
}

var listing struct {
	sync.Mutex
	addresses []address
	made      time.Time
}

// recentAddresses keeps a listing for a second: it is slow to make, and dials and jobs come in bursts.
func recentAddresses() ([]address, error) {
	listing.Lock()
	defer listing.Unlock()
	if time.Since(listing.made) > time.Second {
		found, err := localAddresses()
		if err != nil {
			return nil, err
		}
		listing.addresses, listing.made = found, time.Now()
	}
	return listing.addresses, nil
}

// routable leaves out IPv6 link-local addresses, which mean nothing without the dialer's interface.
func routable(addr netip.Addr) bool {
	return addr.IsGlobalUnicast() || addr.Is4() && addr.IsLinkLocalUnicast()
}

func publishedAddresses(filter settings.Interfaces) ([]netip.Addr, error) {
	local, err := recentAddresses()
	if err != nil {
		return nil, err
	}
	var allowed []netip.Addr
	var refused []string
	for _, a := range local {
		if filter.Allows(a.Interface, a.Prefix.Addr()) {
			allowed = append(allowed, a.Prefix.Addr())
		} else {
			refused = append(refused, a.Interface+" "+a.Prefix.String())
		}
	}
	if len(allowed) == 0 && len(refused) > 0 && !filter.Allows("lo", loopback4) {
		return nil, fmt.Errorf("GOMPI_INTERFACES=%s selects none of this host's addresses (%s)", filter, strings.Join(refused, ", "))
	}
	return allowed[:min(len(allowed), maxAddresses)], nil
}
