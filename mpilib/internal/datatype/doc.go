// Package datatype describes the memory of a message: which bytes make it up, and
// what its elements are.
//
// A [Buffer] is memory with a [Layout] and a [Type]. A Layout is built once from
// Bytes, Repeat and Join, and never changes. Copies keep no cursor, so a transfer
// can resume at any byte. A Type is a fingerprint that both ends of a message compare.
// A [Typemap] makes a Buffer from an address and displacements, as C describes memory.
//
// The package does not communicate. It trusts its callers to have checked that
// counts and offsets are not negative and that a layout fits its memory.
package datatype
