// Package pmix speaks OpenPMIx's client-server protocol, for both ends.
//
// A connection opens with a [Handshake], which fixes its [Format]. Each later
// message is a [Frame] whose payload is a run of packed items, written with an
// [Encoder] and read with a [Decoder]. A decoded [Value] does not depend on the
// format, so clients of different dialects can share a job.
//
// The package holds no job state, and leaves out OpenPMIx's shared-memory
// stores, its tool connections and the dialects before v3.
package pmix

import "errors"

// Limits on what a peer may send. Input past one is refused with [ErrLimit].
const (
	MaxHandshake = 4 << 10   // bytes in the first message
	MaxPayload   = 128 << 20 // bytes in any later message
	MaxElements  = 4 << 20   // elements in one message, nested ones included
	MaxDepth     = 24        // levels of nesting
	MaxInflated  = 64 << 20  // bytes that one message's compressed strings expand to
	MaxNamespace = 255       // bytes in a job's name
)

// The kinds of decoding error.
var (
	ErrMalformed   = errors.New("malformed PMIx message")
	ErrLimit       = errors.New("PMIx message exceeds a limit")
	ErrUnknownType = errors.New("unknown PMIx data type")
)
