//go:build !race

package rma

type ordering struct{}

func (*ordering) show() {}
