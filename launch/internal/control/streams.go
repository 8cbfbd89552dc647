package control

import (
	"fmt"

	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// openStreams does what had to wait for the job's size: it checks the rank
// that reads the input, and lets the client make the ranks' files.
func (j *job) openStreams(counts []int) error {
	size := int32(0)
	for _, count := range counts {
		size += int32(count)
	}
	streams := j.submit.Streams
	if rank := streams.GetInputRank(); rank >= size {
		return fmt.Errorf("--stdin names rank %d, but the job's last rank is %d", rank, size-1)
	}
	if len(streams.GetOutputFile())+len(streams.GetErrorFile()) > 0 {
		j.client.Send(&wire.Message{Body: &wire.Message_Start{Start: &wire.Start{Size: size}}})
	}
	return nil
}
