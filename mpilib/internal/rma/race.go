//go:build race

package rma

import "sync/atomic"

// An ordering tells the race detector that the holders of a spin lock follow
// one another. It ignores atomic access to mapped memory, where the lock is.
type ordering struct{ n uint32 }

func (o *ordering) show() { atomic.AddUint32(&o.n, 1) }
