package core

import "unsafe"

// following lets a plan's first transfers move with the array that they lie in.
type following struct {
	locate  func() ([]byte, error)
	array   *byte // where the transfers lie now
	offsets []int // of each transfer, in the array
}

// Follow has each run ask locate where array is now, and move the transfers added so far
// there. They must all lie in array. locate runs with the engine's lock held, and returns
// as many bytes as array has, or an error that fails the run.
func (p *Plan) Follow(array []byte, locate func() ([]byte, error)) {
	f := &following{locate: locate, array: unsafe.SliceData(array), offsets: make([]int, len(p.steps))}
	for i, step := range p.steps {
		if transfer, ok := step.(*transferStep); ok && len(transfer.data.Bytes) > 0 {
			f.offsets[i] = int(uintptr(unsafe.Pointer(&transfer.data.Bytes[0])) - uintptr(unsafe.Pointer(f.array)))
		}
	}
	p.following = f
}

// follow moves the transfers of a plan that is about to start. The lock is held.
func (p *Plan) follow() error {
	f := p.following
	if f == nil {
		return nil
	}
	array, err := f.locate()
	if err != nil || unsafe.SliceData(array) == f.array {
		return err
	}
	f.array = unsafe.SliceData(array)
	for i, offset := range f.offsets {
		if transfer, ok := p.steps[i].(*transferStep); ok {
			transfer.data.Bytes = array[offset:][:len(transfer.data.Bytes)]
		}
	}
	if len(p.steps) > len(f.offsets) {
		p.apart = false // a later buffer may lie in this array
	}
	return nil
}
