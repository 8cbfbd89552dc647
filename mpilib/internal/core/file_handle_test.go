package core

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// Goroutines of all ranks append through the shared pointer, in the atomic mode, while a collective runs in the background.
func TestAFileHandleServesManyGoroutines(t *testing.T) {
	const ranks, writers, records = 3, 2, 20
	name := filepath.Join(t.TempDir(), "data")
	write := func(value byte, offset int64) *FileTransfer {
		a := FileAccess{Buffer: *bufferOf([]byte{value}), Offset: offset, Place: datatype.Bytes(1), Write: true}
		return &FileTransfer{FileAccess: a, Ascends: true}
	}
	runJob(t, []int{0, 0, 1}, func(c *Comm) {
		ctx := t.Context()
		h, _, err := c.OpenFileHandle(ctx, "open", name, FileMode{Flag: os.O_WRONLY | os.O_CREATE, Perm: 0o600}, nil)
		check(t, err)
		check(t, h.SetAtomic(ctx, "atomic", true))
		offset, err := h.AdvanceInOrder(ctx, 1, nil)
		check(t, err)
		header := write(byte(c.Rank()), offset)
		header.Collective = true
		h.StartTransfer(header, causeOf)
		var appending sync.WaitGroup
		for writer := range writers {
			appending.Go(func() {
				for i := range records {
					offset, err := h.AdvanceShared(ctx, "advance", 1)
					check(t, err)
					h.StartTransfer(write(byte(ranks+(c.Rank()*writers+writer)*records+i), offset), causeOf)
				}
			})
		}
		appending.Wait()
		check(t, h.Close(ctx, "close")) // which waits for them all
	})
	data, err := os.ReadFile(name)
	if err != nil || len(data) != ranks*(1+writers*records) {
		t.Fatalf("the file has %d bytes: %v", len(data), err)
	}
	slices.Sort(data[ranks:])
	for i, value := range data {
		if int(value) != i {
			t.Fatalf("the file holds %v", data)
		}
	}
}
