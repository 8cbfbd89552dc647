package ess

import (
	"fmt"
	"os"
)

// singleton is the manager of a program started with no launcher.
type singleton struct{ Manager }

// NewSingleton makes a job of one rank, which is this process.
func NewSingleton() *Handle {
	h := NewMemoryJob([]int{0}).Handle(0)
	h.Host = Hostname()
	h.Manager = singleton{h.Manager}
	return h
}

func (singleton) Abort(code int, message string) {
	fmt.Fprintf(os.Stderr, "gompi: %s\n", message)
	os.Exit(code)
}

// Hostname names this node where no launcher does.
func Hostname() string {
	name, err := os.Hostname()
	if err != nil {
		return "localhost"
	}
	return name
}
