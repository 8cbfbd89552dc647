package coll

import (
	"iter"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// Records through relays: a node sends one bundle to each node, with the records of all its ranks.
// Its ranks share that work: local rank i relays the bundles to and from the nodes that are i places
// away round a ring, and then every further one that is as many places on as the node has ranks.
// Records lie end to end, so only a message's sender knows how much of its room it fills.
//
// Applies: in a hierarchy, while bundleMemory bytes give each of a node's records minRecord.
// Cost: one message for each pair of nodes, and two on the node between each rank and each relay.

func (h *hierarchy) alltoallv(dst, src []datatype.Buffer) {
	record := blocks.RoundUp(recordHeader+bundleUpTo, alignment)
	record = min(record, bundleMemory/h.mostLocal/h.size/alignment*alignment)
	h.exchangeWithRecords(dst, src, record, func() {
		h.run.expect(h.recordMemory(record))
		h.sendToRelays(src, record)
		h.swapBundles(record)
		h.takeFromRelays(dst, record)
	})
}

// The directions round the ring of nodes.
const sending, receiving = 1, -1

// localRelays returns this node's ranks that are relays.
func (h *hierarchy) localRelays() []int { return h.local[:min(len(h.local), h.leaders.size)] }

func (h *hierarchy) isRelay() bool { return h.localRank < h.leaders.size }

// ranksAt returns the ranks of the node that is distance places on.
func (h *hierarchy) ranksAt(distance int) []int {
	places := h.ranges()[h.leaders.ahead(distance)]
	return h.ranksByNode()[places.Start:places.End]
}

// served gives the ranks that a relay of this node sends to, or receives from, in the order of their records.
func (h *hierarchy) served(relay, direction int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for distance := relay; distance < h.leaders.size; distance += len(h.local) {
			for _, rank := range h.ranksAt(direction * distance) {
				if !yield(rank) {
					return
				}
			}
		}
	}
}

func (h *hierarchy) countServed(relay, direction int) int {
	n := 0
	for range h.served(relay, direction) {
		n++
	}
	return n
}

// roomFor returns memory for one rank's records to or from a relay.
func (h *hierarchy) roomFor(relay, direction, record int) []byte {
	return h.run.Alloc(h.countServed(relay, direction) * record)
}

// recordMemory returns how much a call takes: this rank's records each way, and twice those that it relays.
func (h *hierarchy) recordMemory(record int) int {
	relayed := h.countServed(h.localRank, sending) + h.countServed(h.localRank, receiving)
	return 2 * (h.size + relayed*len(h.local)) * record
}

// sendToRelays leaves in a relay's unread the records of each rank of its node.
func (h *hierarchy) sendToRelays(src []datatype.Buffer, record int) {
	h.unread = h.unread[:0]
	for i := 0; h.isRelay() && i < len(h.local); i++ {
		h.unread = append(h.unread, h.roomFor(h.localRank, sending, record))
		h.recvUpTo(h.unread[i], h.local[i])
	}
	for relay, rank := range h.localRelays() {
		room, n := h.roomFor(relay, sending, record), 0
		for to := range h.served(relay, sending) {
			n += h.run.putRecord(room[n:], &src[to], record)
		}
		h.send(room[:n], rank)
	}
	h.wait()
}

// swapBundles leaves in bundles those that come to a relay. Their records are ordered by receiver, then sender.
func (h *hierarchy) swapBundles(record int) {
	h.bundles = h.bundles[:0]
	for distance := h.localRank; distance < h.leaders.size && h.run.call.Err == nil; distance += len(h.local) {
		senders, receivers := h.ranksAt(-distance), h.ranksAt(distance)
		in := h.run.Alloc(len(senders) * len(h.local) * record)
		h.recvUpTo(in, senders[distance%len(senders)])
		h.bundles = append(h.bundles, in)

		out := h.run.Alloc(len(receivers) * len(h.local) * record)[:0]
		for range receivers {
			for sender := range h.unread {
				out = append(out, cutRecord(&h.unread[sender], record)...)
			}
		}
		h.send(out, receivers[distance%len(receivers)])
		if len(h.bundles)%directBatchSize == 0 {
			h.wait()
		}
	}
	h.wait()
}

func (h *hierarchy) takeFromRelays(dst []datatype.Buffer, record int) {
	h.unread = h.unread[:0]
	for relay, rank := range h.localRelays() {
		h.unread = append(h.unread, h.roomFor(relay, receiving, record))
		h.recvUpTo(h.unread[relay], rank)
	}
	for i := 0; h.isRelay() && i < len(h.local) && h.run.call.Err == nil; i++ {
		h.send(h.cutRecordsOfOneRank(record), h.local[i])
	}
	h.wait()
	for relay := range h.unread {
		for from := range h.served(relay, receiving) {
			if h.run.call.Err != nil {
				return
			}
			if taken := cutRecord(&h.unread[relay], record); from != h.rank {
				h.run.takeRecord(&dst[from], taken, from)
			}
		}
	}
}

// cutRecordsOfOneRank removes the records of the first receiver from a relay's bundles, and returns them.
func (h *hierarchy) cutRecordsOfOneRank(record int) []byte {
	records := h.roomFor(h.localRank, receiving, record)[:0]
	for i := range h.bundles {
		for range h.ranksAt(-h.localRank - i*len(h.local)) {
			records = append(records, cutRecord(&h.bundles[i], record)...)
		}
	}
	return records
}
