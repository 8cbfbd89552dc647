package modelcheck

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// file overwrites parts of an array behind a header of any length, compares the
// file byte for byte, and reads overlapping boxes back.
func file(t *trial) {
	shape := t.shape(t.scale())
	model := series(-2, product(shape))
	header := slices.Repeat([]byte{'h'}, t.IntN(20))
	contents := func() []byte { return must(binary.Append(slices.Clone(header), binary.NativeEndian, model)) }
	name, offset := filepath.Join(t.dir, "array"), int64(len(header))
	if t.rank == 0 {
		check(os.WriteFile(name, contents(), 0o600))
	}
	stripe := 1 + len(model)/2 + t.IntN(4*len(model)) // from two to sixteen of them
	f := must(mpi.OpenFile(t.ctx, t.c, name, os.O_RDWR, 0, mpi.StripeSize(stripe)))

	for _, collective := range []bool{true, false} {
		write, read := f.Write, f.Read
		if collective {
			write, read = f.WriteAll, f.ReadAll
		}
		for rank, at := range t.deal(len(model), !collective) {
			from := t.exactly(len(at.indices))
			src := series(t.IntN(1000), from.extent)
			at.scatter(model, from.gather(src))
			if rank == t.rank {
				check(write(t.ctx, from.buffer(src), offset, at.region))
			}
		}
		check(f.Sync(t.ctx))
		expectAll("the file", must(os.ReadFile(name)), contents())
		expect("Size", must(f.Size()), int64(len(contents())))

		for rank := range t.size {
			at := t.box(shape)
			to := t.exactly(len(at.indices))
			if rank == t.rank {
				dst := series(-3, to.extent)
				want := to.scatter(slices.Clone(dst), at.gather(model))
				check(read(t.ctx, to.buffer(dst), offset, at.region))
				expectAll("what was read", dst, want)
			}
		}
		check(t.c.Barrier(t.ctx))
	}
	check(f.Close(t.ctx))
}
