package netif

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// OpenFileLimit returns how many descriptors this process may have.
func OpenFileLimit() uint64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // cannot fail with these arguments
	return limit.Cur
}

// ExplainLimit adds the limit and its remedy to an error that means "out of descriptors".
func ExplainLimit(err error) error {
	if !errors.Is(err, unix.EMFILE) {
		return err
	}
	return fmt.Errorf("%w: the limit is %d; raise it with ulimit -n", unix.EMFILE, OpenFileLimit())
}
