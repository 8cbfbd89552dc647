// Package fabric is what gompi-fabric tells gompi, which is static and so cannot load libfabric itself.
// The doctor's JSON holds these types, so fields are only ever added.
package fabric

import (
	"fmt"
	"slices"
	"strings"
)

// Transport is the name of libfabric's transport in GOMPI_TRANSPORT.
const Transport = "ofi"

// Survey is what libfabric offers a rank on one host.
type Survey struct {
	Library   string     `json:"library,omitempty"` // its path
	Version   string     `json:"version,omitempty"`
	Providers []Provider `json:"providers,omitempty"` // the usable ones, best first
	Chosen    Provider   `json:"chosen,omitzero"`
	Reason    string     `json:"reason,omitempty"` // for the choice
	Error     string     `json:"error,omitempty"`  // why there is none
}

// Names returns each provider's name once, best first.
func (s *Survey) Names() (names []string) {
	for _, p := range s.Providers {
		if !slices.Contains(names, p.Name) {
			names = append(names, p.Name)
		}
	}
	return names
}

// Provider is one of libfabric's providers on one device.
type Provider struct {
	Name   string `json:"name"`
	Domain string `json:"domain"`
	RMA    bool   `json:"rma"` // it reads and writes remote memory
}

func (p Provider) String() string { return p.Name + " on " + p.Domain }

// PinsMemory reports whether the provider drives a device, and not the kernel's sockets.
func (p Provider) PinsMemory() bool {
	core, _, _ := strings.Cut(p.Name, ";")
	return !slices.Contains([]string{"", "tcp", "net", "udp", "sockets", "shm"}, core)
}

// Link is what one rank has measured towards the next, after it has verified the data.
type Link struct {
	Provider  Provider `json:"provider,omitzero"` // none over TCP
	Latency   float64  `json:"latency_microseconds"`
	Bandwidth float64  `json:"megabytes_per_second"`
}

func (l Link) String() string { return fmt.Sprintf("%.1f µs, %.0f MB/s", l.Latency, l.Bandwidth) }
