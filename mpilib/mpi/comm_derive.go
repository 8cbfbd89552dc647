package mpi

import (
	"cmp"
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

// A CommOption adjusts a new communicator.
type CommOption struct {
	_    [0]func()
	name string
}

// Named gives a communicator the name that stall reports and messages about
// mismatched collectives call it by.
func Named(name string) CommOption { return CommOption{name: name} }

func nameOf(opts []CommOption) string {
	name := ""
	for _, o := range opts {
		name = cmp.Or(o.name, name)
	}
	return name
}

// Dup returns a communicator with c's ranks, whose messages and collectives
// never meet c's. It is a collective, but waits for no other rank. If it fails
// on one rank, the communicator that the others get is revoked.
func (c *Comm) Dup(ctx context.Context, opts ...CommOption) (*Comm, error) {
	const op = "Dup"
	if c == nil {
		return nil, c.callError(op, errNilComm)
	}
	d, err := c.core().Dup(ctx, nameOf(opts))
	return (*Comm)(d), c.callError(op, err)
}

// Split returns a communicator of the ranks that passed the same color, ordered
// by key and then by their rank in c. A color must not be negative, except that
// a rank that passes [NoColor] gets nil. It is a collective.
func (c *Comm) Split(ctx context.Context, color, key int, opts ...CommOption) (*Comm, error) {
	const op = "Split"
	if c == nil {
		return nil, c.callError(op, errNilComm)
	}
	if color < 0 && color != NoColor {
		return nil, c.skip(op, invalid("color is %d, but must be NoColor or not negative", color))
	}
	d, err := c.core().Split(ctx, color, key, nameOf(opts))
	return (*Comm)(d), c.callError(op, err)
}

// SplitNode returns a communicator of the ranks of c that belong to this rank's
// job and run on its node, in order. It is a collective, but waits for no other rank.
func (c *Comm) SplitNode(ctx context.Context, opts ...CommOption) (*Comm, error) {
	const op = "SplitNode"
	if c == nil {
		return nil, c.callError(op, errNilComm)
	}
	d, err := c.core().SplitNode(ctx, nameOf(opts))
	return (*Comm)(d), c.callError(op, err)
}

// Create returns a communicator of the processes in g, which must all be in c,
// or nil if this process is not in g.
//
// Only g's members need call it, and it waits for no other's call. All pass the
// same group, and make their communicators of that group from c in the same order.
// If it fails on one rank, the communicator that the others get is revoked. A
// group that is not within c revokes c. If a member has died, it may give
// [ErrRankFailed].
func (c *Comm) Create(ctx context.Context, g Group, opts ...CommOption) (*Comm, error) {
	const op = "Create"
	if c == nil {
		return nil, c.callError(op, errNilComm)
	}
	d, err := c.core().Create(ctx, core.Group(g), 0, nameOf(opts))
	return (*Comm)(d), c.callError(op, err)
}

// Close releases c. Later calls on it give [ErrClosed], as do receives that are
// still unmatched. Messages that have not been received are dropped, and a send
// that waits to be matched fails as it does for a rank that has finished. Close
// waits for no other rank, so it works even if ctx is done. It does nothing to a nil c.
// [Session.Close] closes whatever is left, so only a program that makes many
// communicators needs it. The world communicator cannot be closed.
func (c *Comm) Close(ctx context.Context) error {
	if c == nil {
		return nil
	}
	return c.localError("Close", c.core().Close())
}
