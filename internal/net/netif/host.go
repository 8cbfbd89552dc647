package netif

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/settings"
)

// host is what this process knows of its network. Listing it is slow, and dials and jobs come in bursts.
var host struct {
	sync.Mutex
	namespace      string
	namespaceKnown bool
	addresses      []address
	listed         time.Time
}

// listingLife is how long a listing of the addresses is trusted.
const listingLife = time.Second

func localNamespace() string {
	host.Lock()
	defer host.Unlock()
	if !host.namespaceKnown {
		host.namespace, host.namespaceKnown = findNamespace(), true
	}
	return host.namespace
}

func findNamespace() string {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	var namespace unix.Stat_t
	if err != nil || len(boot) < 36 || unix.Stat("/proc/self/ns/net", &namespace) != nil {
		return ""
	}
	return fmt.Sprintf("%s%x", boot[24:36], namespace.Ino)
}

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

func recentAddresses() ([]address, error) {
	host.Lock()
	defer host.Unlock()
	if time.Since(host.listed) > listingLife {
		found, err := localAddresses()
		if err != nil {
			return nil, err
		}
		host.addresses, host.listed = found, time.Now()
	}
	return host.addresses, nil
}

// DescribeHost gives "NAMESPACE INTERFACE PREFIX INTERFACE PREFIX...", or nothing if it cannot.
// With it, a server saves each of its ranks from asking the kernel the same.
func DescribeHost() string {
	namespace := localNamespace()
	addresses, err := recentAddresses()
	if namespace == "" || err != nil {
		return ""
	}
	words := []string{namespace}
	for _, a := range addresses {
		words = append(words, a.Interface, a.Prefix.String()) // Linux allows no space in a name
	}
	return strings.Join(words, " ")
}

// AdoptHost uses, in place of asking the kernel, what DescribeHost has just given in this network namespace.
// It ignores a text that it cannot read.
func AdoptHost(description string) {
	words := strings.Split(description, " ")
	if words[0] == "" || len(words)%2 == 0 {
		return
	}
	var addresses []address
	for pair := range slices.Chunk(words[1:], 2) {
		prefix, err := netip.ParsePrefix(pair[1])
		if err != nil {
			return
		}
		addresses = append(addresses, address{pair[0], prefix})
	}
	host.Lock()
	defer host.Unlock()
	host.namespace, host.namespaceKnown = words[0], true
	host.addresses, host.listed = addresses, time.Now()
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
