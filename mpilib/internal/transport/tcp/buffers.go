package tcp

import (
	"sync"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// bufferSize holds a whole frame wherever in the first half it starts.
const bufferSize = 2 * (transport.HeaderSize + transport.MaxWhole)

// output is the frames that Send has taken and the kernel has not. It grows with them.
type output struct {
	bytes []byte
	sent  int
}

func (o *output) unsent() []byte {
	if o == nil {
		return nil
	}
	return o.bytes[o.sent:]
}

// pool keeps one spare buffer for good, and any others until the collector takes them.
type pool[T any] struct {
	spare  *T
	others sync.Pool
}

func (p *pool[T]) get() *T {
	b := p.spare
	p.spare = nil
	if b == nil {
		b, _ = p.others.Get().(*T)
	}
	if b == nil {
		b = new(T)
	}
	return b
}

func (p *pool[T]) put(b *T) {
	if p.spare != nil {
		p.others.Put(p.spare)
	}
	p.spare = b
}

func (t *Transport) returnOutput(l *link) {
	if l.out != nil {
		*l.out = output{bytes: l.out.bytes[:0]}
		t.outputs.put(l.out)
		l.out = nil
	}
}

func (t *Transport) returnInput(l *link) {
	if l.in != nil {
		t.inputs.put((*[bufferSize]byte)(l.in[:bufferSize]))
		l.in = nil
	}
}
