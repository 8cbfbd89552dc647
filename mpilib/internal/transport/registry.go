package transport

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/settings"
)

// Reach says which peers a transport can link to. Each includes those before it.
type Reach uint8

// The reaches, narrowest first.
const (
	OwnNode Reach = iota // ranks of this job on this node
	OwnJob               // ranks of this job on any node
	AnyJob               // processes of other jobs too
)

// A Driver is a kind of transport.
type Driver struct {
	Name  string // in lower case, as in GOMPI_TRANSPORT and [Transport.Name]
	Reach Reach
	// Required makes a failure to open it an error, even if the others could do its work.
	Required bool
	// With, if set, names a transport that is selected along with it, for the peers beyond its reach.
	With string
	// Open makes one rank's transport. It links to nobody.
	Open func(engine Engine, config Config) (Transport, error)
}

// Config describes a rank to its transports.
type Config struct {
	Self       procid.ID
	Size       int    // of the job
	LocalRanks int    // how many of those share the node
	Host       string // this node's name, for messages
	Settings   settings.Settings

	// Secret is the step's key. A peer gets a link only if it holds this, or a
	// random token from the Address, which only the job's ranks can read.
	Secret []byte
	// SecretOf, if set, gives the key of a job outside the step, and nil for any other.
	SecretOf func(job string) []byte

	Loopback  bool // the rank must stay off the network
	InProcess bool // the peers are goroutines of this process

	// Fail ends the job, because peers can no longer reach this rank. It is called without the lock.
	Fail func(err error)
	// Debug, if set, writes a line of the debug log.
	Debug func(format string, args ...any)
}

var drivers = map[string]Driver{}

// Register makes a transport one that GOMPI_TRANSPORT can name. It is called
// from the init function of the transport's package.
func Register(d Driver) {
	if _, taken := drivers[d.Name]; taken {
		panic("gompi: two transports are named " + d.Name)
	}
	drivers[d.Name] = d
	settings.AllowTransport(d.Name)
}

// Select returns the named drivers in the order to try them. A narrower reach comes
// first, since such a transport is made for the peers that it does reach.
func Select(names []string) ([]Driver, error) {
	var selected []Driver
	for _, name := range names {
		d, ok := drivers[name]
		if !ok {
			return nil, errNotBuilt(name)
		}
		selected = append(selected, d)
		if d.With != "" && !slices.Contains(names, d.With) {
			selected = append(selected, drivers[d.With])
		}
	}
	slices.SortFunc(selected, func(a, b Driver) int {
		return cmp.Or(cmp.Compare(a.Reach, b.Reach), cmp.Compare(a.Name, b.Name))
	})
	return selected, nil
}

func errNotBuilt(name string) error {
	err := fmt.Errorf("GOMPI_TRANSPORT names %s, but the program was built without it", name)
	if name == "ofi" {
		return fmt.Errorf("%w; import github.com/gompi-hpc/gompi/mpilib/ofi, and build with cgo", err)
	}
	return err
}
