//go:build race

package socket

import "sync/atomic"

var ordering atomic.Uint32

// showOrdering tells the race detector that a write comes before the read that
// sees it, which matters when ranks are goroutines of one test.
func showOrdering() { ordering.Add(1) }
