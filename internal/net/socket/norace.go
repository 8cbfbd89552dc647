//go:build !race

package socket

func showOrdering() {}
