//go:build race

package engine

// slowdown is how much longer than usual a loop's own few instructions take.
const slowdown = 30
