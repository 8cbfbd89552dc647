// Package deep has a C function for a test, which cannot use cgo itself.
package deep

/*
// It needs far more stack than a goroutine starts with.
int add_one(int *n)
{
	volatile char frame[256 << 10];
	for (unsigned i = 0; i < sizeof frame; i++)
		frame[i] = 1;
	return *n + frame[0];
}
*/
import "C"

import "unsafe"

// AddOne returns one more than the int32 that it is given the address of.
func AddOne() unsafe.Pointer { return C.add_one }
