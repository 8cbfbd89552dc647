package core

import (
	"errors"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

func TestContactsAreForgottenWithTheirJob(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "port")
	use := func(ic *Intercomm, err error) {
		if err == nil {
			// The audit keeps the last few communicators that had no collective.
			_, err = allgather(t.Context(), ic.Merged(), []byte{1})
			err = errors.Join(err, ic.Merged().Close(), ic.Local().Close())
		}
		check(t, err)
	}
	var client sync.WaitGroup
	defer client.Wait()
	client.Go(func() {
		runJob(t, []int{0, 0, 1, 1, 2, 2}, func(c *Comm) { use(c.Connect(t.Context(), path, "")) })
	})
	runJob(t, []int{0, 0, 1, 1, 2, 2}, func(c *Comm) {
		ic, err := c.Accept(t.Context(), path, "")
		if knownJobs(c) != 1 {
			t.Errorf("rank %d knows %d jobs", c.Rank(), knownJobs(c))
		}
		use(ic, err)
		awaitNoContacts(t, c)
	})
}

func knownJobs(c *Comm) int {
	book := &c.session.contacts
	book.mu.Lock()
	defer book.mu.Unlock()
	return len(book.jobs)
}

func awaitNoContacts(t *testing.T, c *Comm) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); knownJobs(c) > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Errorf("rank %d still knows the other job", c.Rank())
			return
		}
	}
}

func TestNewIntercommIntroducesForgottenContacts(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "port")
	rejoin := func(c *Comm, first *Intercomm, remoteLeader int) error {
		color := NoColor
		if c.Rank() == 0 {
			color = 0
		}
		bridge, err := first.Merged().Split(t.Context(), color, 0, "")
		if err != nil {
			return err
		}
		check(t, errors.Join(first.Merged().Close(), first.Local().Close()))
		if c.Rank() != 0 {
			awaitNoContacts(t, c)
		}
		second, err := c.NewIntercomm(t.Context(), Leader{}, bridge, remoteLeader, 0, "")
		if err != nil {
			return err
		}
		for rank := range second.RemoteSize() {
			text, err := second.Merged().swapText(t.Context(), "swap", []byte{byte(c.Rank())}, second.Remote(rank), 0)
			if err != nil {
				return err
			}
			if len(text) != 1 || int(text[0]) != rank {
				t.Errorf("remote rank %d sent %v", rank, text)
			}
		}
		return nil
	}
	nodes := []int{0, 0, 1, 1, 2, 2}
	var client sync.WaitGroup
	defer client.Wait()
	client.Go(func() {
		runJob(t, nodes, func(c *Comm) {
			ic, err := c.Connect(t.Context(), path, "")
			if err == nil {
				err = rejoin(c, ic, 0)
			}
			check(t, err)
		})
	})
	runJob(t, nodes, func(c *Comm) {
		ic, err := c.Accept(t.Context(), path, "")
		if err == nil {
			err = rejoin(c, ic, 1)
		}
		check(t, err)
	})
}
