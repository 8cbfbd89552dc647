// Package cache gives the processor hints that Go has no words for.
//
// Its functions keep no state. Where there is no assembly for them, and under the
// race detector, they do the plain thing.
package cache
