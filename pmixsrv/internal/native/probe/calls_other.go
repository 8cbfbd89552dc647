//go:build !amd64

package probe

var calls = map[int]systemCall{}
