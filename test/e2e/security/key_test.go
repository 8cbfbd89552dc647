//go:build e2e

package security

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// The intruder speaks our protocol and knows the job's name, which is easy to guess.
func TestWithoutTheKeyNobodyGetsIn(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	job := subject.Go.Waiting(t, c)
	name := "gompi." + subject.JobID(t, c) + ".0"
	for _, host := range []string{testcluster.Head, "n1", "n2"} {
		for _, address := range listeners(t, c, host) {
			if strings.HasPrefix(address, "127.") {
				continue // PMIx, which checks the user instead
			}
			for _, role := range []hello.Role{hello.Rank, hello.Server, hello.Head, hello.Tool} {
				conn := dial(t, c, "n3", address)
				greeting, err := hello.Greet(conn, hello.New(role, procid.ID{Job: name, Rank: 1}, "n2"), hello.Key{})
				if err == nil {
					_, err = greeting.Confirm()
				}
				if err == nil || errors.Is(err, hello.ErrNotGompi) {
					t.Errorf("%s on %s, as role %d: got %v, want a refusal", address, host, role, err)
				}
				// Nor does it help to press on.
				_, _ = conn.Write(make([]byte, 4096))
				if rest, _ := io.ReadAll(conn); len(rest) > 0 {
					t.Errorf("%s on %s sent %d more bytes", address, host, len(rest))
				}
			}
		}
	}
	job.Finish(t)
}
