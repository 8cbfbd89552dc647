// Rogue stands in for a gompid that its user has taken over. It sends slurmstepd the worst
// that it can, and exits. As the sweeper it runs the real one, /run/real-gompid.
package main

import (
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
)

const channel = 3

func send(message string, control ...byte) {
	_ = syscall.Sendmsg(channel, []byte(message), control, nil, 0)
}

func main() {
	if os.Args[1] != "slurm-server" {
		panic(syscall.Exec("/run/real-gompid", os.Args, nil))
	}
	send("info first\n[2030-01-01T00:00:00.000] error: forged\x1b[2J %s%n")
	send("info " + strings.Repeat("long", 20000))
	send("info descriptors", syscall.UnixRights(0, 1, 2)...)
	send("litter /tmp/mine")
	send("litter /run/roots")
	send("litter /tmp/link/file")
	random := rand.New(rand.NewPCG(1, 2))
	verbs := []string{"info", "info ", "debug ", "debug3 ", "litter /nowhere/", "", "\x00"}
	for range 5000 {
		noise := make([]byte, 1+random.IntN(1<<random.IntN(14)))
		for i := range noise {
			noise[i] = byte(random.Uint32())
		}
		send(verbs[random.IntN(len(verbs))] + string(noise))
	}
	for range 3000 {
		send("info flood")
	}
}
