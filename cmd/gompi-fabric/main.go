// Command gompi-fabric loads libfabric for gompi info and gompi doctor. It lists the providers, or
// as a rank verifies and times a transport. It is the one command that is built with cgo.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

const usage = `usage: gompi-fabric providers [--json]   list libfabric's usable providers
       gompi-fabric check [--json]       as ranks on two or more nodes, verify and time GOMPI_TRANSPORT
Under Slurm, gompi doctor --fabric runs both.
`

const exitUsage = 2

func main() {
	command, asJSON := strings.CutSuffix(strings.Join(os.Args[1:], " "), " --json")
	switch command {
	case "providers":
		if err := listProviders(asJSON); err != nil {
			fmt.Fprintln(os.Stderr, "gompi:", err)
			os.Exit(1)
		}
	case "check":
		mpi.Main(func(ctx context.Context, c *mpi.Comm) error { return reportLink(ctx, c, asJSON) })
	case "-h", "--help":
		fmt.Print(usage)
	default:
		fmt.Fprint(os.Stderr, usage)
		os.Exit(exitUsage)
	}
}

func listProviders(asJSON bool) error {
	s := survey()
	if asJSON {
		return json.NewEncoder(os.Stdout).Encode(s)
	}
	if s.Error != "" {
		return fmt.Errorf("no provider is usable: %s", s.Error)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, s, "\nPROVIDER\tDOMAIN\tRMA\n")
	for _, p := range s.Providers {
		fmt.Fprintf(table, "%s\t%s\t%t\n", p.Name, p.Domain, p.RMA)
	}
	return table.Flush()
}

func reportLink(ctx context.Context, c *mpi.Comm, asJSON bool) error {
	link, err := check(ctx, c)
	if err != nil {
		return err
	}
	if asJSON {
		return json.NewEncoder(os.Stdout).Encode(link)
	}
	over := "TCP"
	if link.Provider.Name != "" {
		over = link.Provider.String()
	}
	host, _ := os.Hostname()
	_, err = fmt.Printf("rank %d on %s to the next, over %s: data verified, %v\n", c.Rank(), host, over, link)
	return err
}
