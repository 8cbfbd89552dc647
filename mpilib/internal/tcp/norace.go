//go:build !race

package tcp

func showOrdering() {}
