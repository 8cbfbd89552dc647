//go:build linux && cgo

package libfabric

/*
#include <netinet/in.h>
#include "libfabric.h"
*/
import "C"

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"unsafe"

	"github.com/gompi-hpc/gompi/internal/settings"
)

// A Provider is one of libfabric's drivers, on one device or interface.
type Provider struct {
	Name   string // such as "verbs;ofi_rxm"
	Domain string // such as "mlx5_0"
	RMA    bool   // it can read and write a peer's memory
}

// A Choice is the provider that a rank uses.
type Choice struct {
	Version  string // of the library
	Provider Provider
	Reason   string
}

func (c Choice) String() string {
	return fmt.Sprintf("libfabric %s, provider %s on %s, %s", c.Version, c.Provider.Name, c.Provider.Domain, c.Reason)
}

// Wanted is what a rank asks of its endpoint.
type Wanted struct {
	Interfaces settings.Interfaces // preferred among those of a provider that uses IP addresses
	Loopback   bool                // every peer is on this host
	Ranks      int                 // of the job, or 0 if there is none
	Secret     []byte              // the step's, for the providers that keep jobs apart by a key
}

// variables are the defaults that providers take only from the environment.
func (w Wanted) variables() map[string]string {
	sum := sha256.Sum256(append([]byte("libfabric job key\x00"), w.Secret...))
	uuid := fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
	variables := map[string]string{"FI_PSM2_UUID": uuid, "FI_PSM3_UUID": uuid, "FI_OPX_UUID": uuid}
	// With the kernel's default, this provider can wait for ever for the rest of a header.
	variables["FI_SOCKETS_MAX_BUF_SZ"] = strconv.Itoa(4 << 20)
	if w.Ranks > 0 {
		const mostPeers = 4096 // ofi_rxm sizes a queue by it, and a device limits that
		variables["FI_UNIVERSE_SIZE"] = strconv.Itoa(min(w.Ranks, mostPeers))
	}
	return variables
}

// offer is one entry of the library's list.
type offer struct {
	Provider
	address netip.Addr // its own, if that is an IP address
	info    *C.struct_fi_info
}

// oneNodeProviders do what the shm transport does, and would not show how a job runs across nodes.
var oneNodeProviders = []string{"shm", "sm2"}

// withOffers runs f with the entries that gompi can use, best first. There is at least one.
func withOffers(w Wanted, f func([]offer) error) error {
	return withLibrary(w.variables(), func() error {
		var list *C.struct_fi_info
		capabilities := C.uint64_t(C.FI_MSG | C.FI_REMOTE_COMM)
		if w.Loopback { // or some providers leave that interface out
			capabilities = C.FI_MSG
		}
		err := check(C.find_providers(capabilities|C.FI_RMA, &list))
		if errors.Is(err, Error(C.FI_ENODATA)) {
			err = check(C.find_providers(capabilities, &list))
		}
		if err != nil {
			return errNoProvider(err)
		}
		defer C.free_providers(list)
		var offers []offer
		for info := list; info != nil; info = info.next {
			if o := offerOf(info); info.ep_attr.max_msg_size >= MinMessage && !slices.Contains(oneNodeProviders, o.Name) {
				offers = append(offers, o)
			}
		}
		if len(offers) == 0 {
			return errNoProvider(Error(C.FI_ENODATA))
		}
		return f(offers)
	})
}

func errNoProvider(cause error) error {
	const needed = "reliable, ordered messages between nodes"
	switch named := variable("FI_PROVIDER"); {
	case !errors.Is(cause, Error(C.FI_ENODATA)):
		return fmt.Errorf("libfabric %s cannot list its providers: %w", library.version, cause)
	case named != "":
		return fmt.Errorf("libfabric %s has no provider for FI_PROVIDER=%.100q that offers %s; see what fi_info lists", library.version, named, needed)
	case isSet("FI_PROVIDER"):
		return fmt.Errorf("FI_PROVIDER is set but empty, so libfabric %s allows no provider; unset it, or name one", library.version)
	}
	return fmt.Errorf("libfabric %s has no provider that offers %s; see what fi_info lists", library.version, needed)
}

func offerOf(info *C.struct_fi_info) offer {
	o := offer{info: info}
	o.Name = C.GoString(info.fabric_attr.prov_name)
	o.Domain = C.GoString(info.domain_attr.name)
	o.RMA = info.caps&C.FI_RMA != 0
	switch {
	case info.src_addr == nil:
	case info.addr_format == C.FI_SOCKADDR_IN:
		address := &(*C.struct_sockaddr_in)(info.src_addr).sin_addr
		o.address = netip.AddrFrom4(*(*[4]byte)(unsafe.Pointer(address)))
	case info.addr_format == C.FI_SOCKADDR_IN6:
		address := &(*C.struct_sockaddr_in6)(info.src_addr).sin6_addr
		o.address = netip.AddrFrom16(*(*[16]byte)(unsafe.Pointer(address)))
	}
	return o
}

// drawback ranks the entries of one provider. It is 0 for those that are as good as any.
func (w Wanted) drawback(o offer) int {
	drawback := 0
	for _, has := range []bool{
		o.address.IsLoopback() != w.Loopback,
		o.address.Is6() && o.address.IsLinkLocalUnicast(),
		o.address.IsValid() && !w.Interfaces.Allows(o.Domain, o.address),
		o.address.Is6(),
	} {
		drawback *= 2
		if has {
			drawback++
		}
	}
	return drawback
}

// choose keeps to the library's first provider, since its order already reflects the hardware.
func (w Wanted) choose(offers []offer) (offer, Choice) {
	name := offers[0].Name
	offers = slices.DeleteFunc(offers, func(o offer) bool { return o.Name != name })
	best := slices.MinFunc(offers, func(a, b offer) int { return cmp.Compare(w.drawback(a), w.drawback(b)) })
	choice := Choice{Version: library.version, Provider: best.Provider, Reason: "which libfabric ranks first; FI_PROVIDER picks another"}
	if named := variable("FI_PROVIDER"); named != "" {
		choice.Reason = fmt.Sprintf("the first that FI_PROVIDER=%.100q allows", named)
	}
	return best, choice
}

// Providers returns the library's version and the providers that gompi can use, best first.
func Providers() (version string, usable []Provider, err error) {
	err = withOffers(Wanted{}, func(offers []offer) error {
		for _, o := range offers {
			if !slices.Contains(usable, o.Provider) {
				usable = append(usable, o.Provider)
			}
		}
		return nil
	})
	return library.version, usable, err
}

// Choose returns what [Open] would use.
func Choose(w Wanted) (choice Choice, err error) {
	err = withOffers(w, func(offers []offer) error {
		_, choice = w.choose(offers)
		return nil
	})
	return choice, err
}
