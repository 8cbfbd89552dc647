// Package benchproto is the conversation between the benchmark's driver and the programs that it times.
// bench/programs/c/protocol.h describes it, and is its C side.
package benchproto

import (
	"bufio"
	"fmt"
	"os"
)

// MaxWindow is the number of streamed messages in flight, unless they are very large.
const MaxWindow = 64

const maxWindowBytes = 256 << 20

// Window returns the number of streamed messages of a size that are in flight together.
func Window(bytes int) int { return min(MaxWindow, maxWindowBytes/max(bytes, 1)) }

// Ready is what each task says once it has started.
type Ready struct{ PID, Size, LocalSize int }

// Command asks every task to time an operation.
type Command struct {
	Operation         string
	Bytes, Iterations int
}

// Done is one task's answer to a Command.
type Done struct {
	Seconds     float64
	Wrong       bool
	Allocations uint64
}

// WarmUp returns the number of untimed iterations that come first.
func (c Command) WarmUp() int { return max(c.Iterations/2, 1) }

// String gives the line that asks for c.
func (c Command) String() string { return fmt.Sprint(c.Operation, " ", c.Bytes, c.Iterations) }

// ParseReady reads a task's first line.
func ParseReady(line string) (r Ready, err error) {
	_, err = fmt.Sscanf(line, "ready %d %d %d", &r.PID, &r.Size, &r.LocalSize)
	return r, err
}

// ParseDone reads a task's answer.
func ParseDone(line string) (d Done, err error) {
	_, err = fmt.Sscanf(line, "done %f %t %d", &d.Seconds, &d.Wrong, &d.Allocations)
	return d, err
}

// Serve is a task's side: it answers the commands on standard input until that ends.
func Serve(size, localSize int, run func(Command) (Done, error)) error {
	fmt.Println("ready", os.Getpid(), size, localSize)
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		var c Command
		if _, err := fmt.Sscan(lines.Text(), &c.Operation, &c.Bytes, &c.Iterations); err != nil {
			return fmt.Errorf("command %q: %w", lines.Text(), err)
		}
		d, err := run(c)
		if err != nil {
			return fmt.Errorf("%s: %w", c, err)
		}
		fmt.Printf("done %.9f %t %d\n", d.Seconds, d.Wrong, d.Allocations)
	}
	return lines.Err()
}
