package coll

import "github.com/gompi-hpc/gompi/mpilib/internal/datatype"

// ByRank gives the buffer for a rank, or nil if nothing passes between the two.
type ByRank = func(rank int) *datatype.Buffer

// Exchange sends src(i) to each rank i and receives dst(i) from it, straight from and into their layouts.
func (r *Runner) Exchange(dst, src ByRank) {
	r.call.Elem = 1
	start := func(to, from int) {
		if d := dst(from); d != nil {
			r.recvData(d, from)
		}
		if d := src(to); d != nil {
			r.sendData(d, to)
		}
	}
	start(r.all.rank, r.all.rank)
	r.all.eachPeer(start)
}
