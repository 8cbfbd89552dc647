// Command gompi-launcher-alps is the launcher plugin behind "--launcher alps".
// It starts one daemon on each node with a single aprun.
//
// It has been run against a stand-in for aprun only, never on a Cray.
package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/launch/launcher"
)

func main() { launcher.Serve(plan) }

func plan(req launcher.Request) ([]launcher.Command, error) {
	ids := make([]string, len(req.Hosts))
	for i, host := range req.Hosts {
		name, _, _ := strings.Cut(host, ".")
		prefix := strings.TrimRight(name, "0123456789")
		id, err := strconv.Atoi(name[len(prefix):])
		if err != nil || prefix == "" {
			return nil, fmt.Errorf("host %s is not a name that ends in a node id, such as nid00012", host)
		}
		ids[i] = strconv.Itoa(id)
	}
	argv := []string{
		"aprun", "-q",
		"-b",          // the daemon is installed on the nodes: do not copy it
		"-cc", "none", // leave every CPU to the ranks
		"-n", strconv.Itoa(len(ids)), "-N", "1", "-L", strings.Join(ids, ","),
	}
	// aprun gives standard input to the first node only.
	return []launcher.Command{{Hosts: req.Hosts, Argv: append(argv, req.Daemon...), TicketInEnv: true}}, nil
}
