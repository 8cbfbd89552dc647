package rma

import (
	"encoding/binary"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// On a link with RDMA, the device carries the bulk transfers, and the target does nothing for them.
//
//	origin               target
//	askKey     ───────►  registers its memory, at the first such message
//	           ◄───────  the key
//	reads and writes ═►
//	           ◄───────  recallKey, from Detach
//	returnKey  ───────►  once the device has finished them
//
// An origin that detaches returns its keys unasked, so a recall that finds no window needs no answer.
// A window that has no such transfer pins no memory, and a rank keeps keys only for the targets
// that it uses. The last two messages also work on a revoked window, whose last fence proves nothing.

// keySize is that of the answer to askKey: 1 if there is a region, its address and its key, as little-endian uint64.
const keySize = 24

type keyState uint8

const (
	keyUnknown  keyState = iota
	keyAsked             // the queue waits for it
	keyHeld              // the device may use it
	keyRecalled          // to be returned when the device has finished
	keyless              // messages carry everything
)

// A remoteRegion is what an origin knows of a target's registered memory.
type remoteRegion struct {
	state     keyState
	start     engine.Remote
	transfers int // that the device has not finished
}

// A registration is a target's side of that.
type registration struct {
	region     engine.Region // nil unless its memory is registered
	tried      bool
	keyHolders map[int]bool // by rank
}

// mustAskKey reports whether a bulk transfer has to wait for its target's key.
func (w *Window) mustAskKey(q *queue, t *Transfer) bool {
	if q.remote.state != keyUnknown || w.memory.Dynamic || t.local().Layout != nil {
		return false
	}
	return w.comm.Engine().RDMA(w.comm.Peer(t.Target)) != nil
}

func (w *Window) askKey(q *queue, target int) {
	q.remote.state = keyAsked
	a := &keyAnswer{w: w, q: q}
	w.comm.PostRecv(engine.Service, &datatype.Buffer{Bytes: a.bytes[:]}, target, answerTag).OnDone(a)
	w.send(target, &message{action: askKey}, nil)
}

// A keyAnswer lets a queue go on. If it has failed, so will the transfers.
type keyAnswer struct {
	w     *Window
	q     *queue
	bytes [keySize]byte
}

func (a *keyAnswer) Completed(answer *engine.Request) {
	word, remote := binary.LittleEndian.Uint64, &a.q.remote
	if answer.Err == nil && remote.state == keyAsked && word(a.bytes[:]) == 1 {
		remote.state = keyHeld
		remote.start = engine.Remote{Address: word(a.bytes[8:]), Key: word(a.bytes[16:])}
	} else {
		remote.state = keyless
	}
	answer.Release()
	a.w.pump(a.q)
}

// startOnDevice gives the device a piece that lies at an offset of its target's memory, and reports whether it could.
func (w *Window) startOnDevice(q *queue, p piece, offset int) bool {
	t := p.t
	if q.remote.state != keyHeld || t.local().Layout != nil {
		return false
	}
	remote := q.remote.start
	remote.Address += uint64(offset)
	start := w.comm.StartWrite
	if t.Fetch {
		start = w.comm.StartRead
	}
	request := start(t.local().Bytes[p.from:][:p.n], t.Target, remote)
	if request == nil {
		return false
	}
	q.remote.transfers++
	r := &receipt{w: w, q: q, pieces: []piece{p}, onDevice: true}
	r.await(request)
	return true
}

// local returns the buffer of a plain read or write.
func (t *Transfer) local() *datatype.Buffer {
	if t.Fetch {
		return &t.Result
	}
	return &t.Operand
}

func (w *Window) endOnDevice(q *queue, target int) {
	q.remote.transfers--
	if q.remote.state == keyRecalled {
		w.returnKey(target)
	}
}

// returnKey stops the use of a target's key, and tells it so once the device has finished.
func (w *Window) returnKey(target int) {
	remote := &w.queueTo(target).remote
	if remote.transfers > 0 {
		remote.state = keyRecalled
		return
	}
	remote.state = keyless
	w.send(target, &message{action: returnKey}, nil)
}

func (w *Window) answerKey(rank int) {
	r := &w.registration
	if !r.tried && len(w.memory.Bytes) > 0 {
		r.tried, r.keyHolders = true, map[int]bool{}
		r.region = w.comm.Engine().Register(w.memory.Bytes, true)
	}
	var answer [keySize]byte
	if r.region != nil {
		r.keyHolders[rank] = true
		start := r.region.Remote()
		binary.LittleEndian.PutUint64(answer[:], 1)
		binary.LittleEndian.PutUint64(answer[8:], start.Address)
		binary.LittleEndian.PutUint64(answer[16:], start.Key)
	}
	w.reply(rank, answerTag, answer[:])
}

// endKeys begins the end of all access by devices, to this rank's memory and from it.
func (w *Window) endKeys() {
	for target, q := range w.queues {
		if q.remote.state != keyUnknown {
			w.returnKey(target)
		}
	}
	for rank := range w.registration.keyHolders {
		w.send(rank, &message{action: recallKey}, nil)
	}
}

// hasKeyHolder reports whether some rank's device may still touch this rank's memory.
func (w *Window) hasKeyHolder() bool {
	for rank := range w.registration.keyHolders {
		if w.comm.Engine().MayWrite(w.comm.Peer(rank)) {
			return true
		}
	}
	return false
}

func (w *Window) deregister() {
	if region := w.registration.region; region != nil {
		region.Close()
	}
	w.registration = registration{}
}
