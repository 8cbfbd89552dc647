// Checkpoint logs its signals to the file in LOG. After SIGTERM it "saves", and exits
// with the code in its argument without finalizing. Rank 0 is the slower by far,
// and with STUCK set it never finishes. With FINALIZE set the ranks send their
// first messages only once they have saved, then copy their input and finalize.
package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() { mpi.Main(run) }

func run(ctx context.Context, c *mpi.Comm) error {
	code, err := strconv.Atoi(os.Args[1])
	if err != nil {
		return err
	}
	log, err := os.OpenFile(os.Getenv("LOG"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.Signal(36))
	finalizes := os.Getenv("FINALIZE") != ""
	if !finalizes {
		if err := c.Barrier(ctx); err != nil {
			return err
		}
	}
	fmt.Fprintln(log, "ready")

	saveTime := time.Second
	if c.Rank() == 0 {
		saveTime = 6 * time.Second // longer than the grace that a fault gets
	}
	if c.Rank() == 0 && os.Getenv("STUCK") != "" {
		saveTime = time.Hour
	}
	var got []string
	var saved <-chan time.Time
	for {
		select {
		case sig := <-signals:
			name := cmp.Or(unix.SignalName(sig.(syscall.Signal)), fmt.Sprintf("SIG%d", sig))
			got = append(got, name)
			fmt.Fprintln(log, "got", name)
			fmt.Println("got", name)
			if sig == syscall.SIGTERM && saved == nil {
				saved = time.After(saveTime)
			}
		case <-saved:
			fmt.Fprintln(log, "saved after", got)
			if finalizes {
				return finish(ctx, c)
			}
			fmt.Println("done")
			os.Exit(code)
		}
	}
}

func finish(ctx context.Context, c *mpi.Comm) error {
	sum, err := mpi.AllreduceValue(ctx, c, 1, mpi.Sum)
	if err != nil {
		return err
	}
	read, err := io.Copy(io.Discard, os.Stdin)
	fmt.Printf("rank %d of %d read %d bytes\n", c.Rank(), sum, read)
	return err
}
