package mpi

import (
	"context"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// Subarray returns a rectangular part of s, which holds an array of the given
// shape in row-major order: size[d] elements from start[d] on, along each
// dimension d.
func Subarray[T any](s []T, shape, start, size []int) Buffer {
	r := boxRegion("Subarray", shape, start, size)
	if n, err := volume("shape", shape); err == nil && n > len(s) {
		return Buffer{err: invalid("Subarray: shape %v has %d elements, but s has %d", shape, n, len(s))}
	}
	return selectRegion(s, r)
}

// Indexed returns lengths[i] consecutive elements of s from starts[i] on, for
// each i in turn. If lengths is nil, every block is one element. Blocks may
// come in any order; those of a buffer that is received into must not overlap.
func Indexed[T any](s []T, starts, lengths []int) Buffer {
	r := blocksRegion("Indexed", starts, lengths)
	if r.err == nil && r.elements.Extent() > len(s) {
		return Buffer{err: invalid("Indexed: starts and lengths reach index %d, but s has %d elements", r.elements.Extent()-1, len(s))}
	}
	return selectRegion(s, r)
}

// selectRegion returns the elements of s that r, which fits in s, names.
func selectRegion[T any](s []T, r Region) Buffer {
	if r.err != nil {
		return Buffer{err: r.err}
	}
	data, err := dataOf(s[r.origin:][:r.elements.Extent()])
	if err == nil && !r.elements.Contiguous() {
		data.Layout = r.elements.Scale(int(data.Type.Size))
	}
	return Buffer{data: data, err: err, repeats: r.repeats}
}

// Field returns one field of every struct in s, as a buffer of len(s) elements
// of the field's type. The function field points it out:
//
//	mpi.Field(particles, func(p *Particle) *float64 { return &p.Mass })
//
// The other fields are never touched, and may hold pointers. Whole structs need
// no layout: a slice of structs without pointers is sent like any other.
func Field[S, F any](s []S, field func(*S) *F) Buffer {
	element, err := datatype.TypeOf[F]()
	switch {
	case err != nil:
		return Buffer{err: err}
	case field == nil:
		return Buffer{err: invalid("Field: field is nil")}
	case len(s) == 0 || element.Size == 0:
		return Buffer{data: datatype.Buffer{Type: element}}
	}
	first := unsafe.Pointer(field(&s[0]))
	stride, size := unsafe.Sizeof(s[0]), uintptr(element.Size)
	if offset := uintptr(first) - uintptr(unsafe.Pointer(&s[0])); size > stride || offset > stride-size {
		return Buffer{err: invalid("Field: field must return a pointer into the struct that it is given")}
	}
	fields := datatype.Repeat(len(s), int(stride), datatype.Bytes(int(size)))
	data := datatype.Buffer{Bytes: unsafe.Slice((*byte)(first), fields.Extent()), Type: element}
	if !fields.Contiguous() {
		data.Layout = fields
	}
	return Buffer{data: data}
}

// SendBuffer is [Send] for a buffer with a layout. The receiver sees only the
// type and number of the elements, and may use any layout, or a plain [Recv].
func SendBuffer(ctx context.Context, c *Comm, b Buffer, to, tag int) error {
	return c.send(ctx, "SendBuffer", &b, to, tag, core.Standard)
}

// RecvBuffer is [Recv] for a buffer with a layout.
func RecvBuffer(ctx context.Context, c *Comm, b Buffer, from, tag int) (Status, error) {
	return c.recv(ctx, "RecvBuffer", new(b.asDestination()), from, tag)
}

// IsendBuffer is [Isend] for a buffer with a layout.
func IsendBuffer(c *Comm, b Buffer, to, tag int) Request {
	return c.startSend("IsendBuffer", &b, to, tag, core.Standard)
}

// IrecvBuffer is [Irecv] for a buffer with a layout.
func IrecvBuffer(c *Comm, b Buffer, from, tag int) Request {
	return c.startRecv("IrecvBuffer", new(b.asDestination()), from, tag)
}
