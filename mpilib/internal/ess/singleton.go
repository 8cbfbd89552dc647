package ess

import "os"

// singleton is the manager of a program started with no launcher.
type singleton struct{ Manager }

func openSingleton() *Handle {
	h := NewMemoryJob([]int{0}).Handle(0)
	h.Host = hostname()
	h.Manager = singleton{h.Manager}
	return h
}

func (singleton) Abort(code int, message string) {
	say(message)
	os.Exit(code)
}

func hostname() string {
	name, err := os.Hostname()
	if err != nil {
		return "localhost"
	}
	return name
}
