// Demo runs the examples on a throwaway Slurm cluster. Its argument is the directory
// that holds them. It exits with 77 if this machine cannot host a cluster.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

const exitUnavailable = 77

func main() {
	if err := demo(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		if errors.Is(err, testcluster.ErrUnavailable) {
			os.Exit(exitUnavailable)
		}
		os.Exit(1)
	}
}

func demo(dir string) error {
	if err := testcluster.Available(); err != nil {
		return err
	}
	fmt.Println("Starting munged, slurmctld and four slurmd in private namespaces, with mpi_gompi.so installed.")
	c, err := testcluster.New(testcluster.Config{})
	if err != nil {
		return err
	}
	defer c.Close()
	for _, example := range []string{"hello", "heat"} {
		if err := copyFile(dir, c.Home, example, 0o755); err != nil {
			return err
		}
	}
	for _, command := range []string{
		"srun --mpi=list",
		"srun --mpi=gompi -N4 --ntasks-per-node=2 ./hello",
		"srun --mpi=gompi -N4 --ntasks-per-node=2 ./heat -png heat.png",
	} {
		if err := show(c, command); err != nil {
			return err
		}
	}
	if err := copyFile(c.Home, dir, "heat.png", 0o644); err != nil {
		return err
	}
	fmt.Printf("\nThe picture is %s. Removing the cluster.\n", filepath.Join(dir, "heat.png"))
	return nil
}

func show(c *testcluster.Cluster, command string) error {
	fmt.Println("\n$", command)
	p, err := c.Launch(testcluster.Cmd{Args: strings.Fields(command)})
	if err != nil {
		return err
	}
	r, err := p.Result()
	fmt.Print(r.Stdout, r.Stderr)
	if err == nil && r.Code != 0 {
		err = fmt.Errorf("exit code %d", r.Code)
	}
	return err
}

func copyFile(fromDir, toDir, name string, mode os.FileMode) error {
	data, err := os.ReadFile(filepath.Join(fromDir, name))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(toDir, name), data, mode)
}
