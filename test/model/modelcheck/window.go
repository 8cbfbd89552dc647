package modelcheck

import (
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// newWindow returns a window over local, or in half the trials on one node a shared one that begins like it.
func newWindow[T any](t *trial, local []T) *mpi.Window[T] {
	node := must(t.c.SplitNode(t.ctx))
	shared := t.flip() && node.Size() == t.size
	check(node.Close(t.ctx))
	if !shared {
		return must(mpi.NewWindow(t.ctx, t.c, local))
	}
	w := must(mpi.NewSharedWindow[T](t.ctx, t.c, len(local)))
	copy(w.Local(), local)
	check(w.Fence(t.ctx))
	return w
}

// window runs phases of puts, accumulates and gets between fences, and the same
// on a serial copy of every rank's part.
func window(t *trial) {
	scale := max(t.scale()/t.size, t.scale()/4)
	shapes, model := make([][]int, t.size), make([][]int64, t.size)
	for rank := range model {
		shapes[rank] = t.shape(scale)
		model[rank] = series(rank, product(shapes[rank]))
	}
	w := newWindow(t, slices.Clone(model[t.rank]))
	endPhase := func(name string) {
		check(w.Fence(t.ctx))
		expectAll("the window after "+name, w.Local(), model[t.rank])
		check(w.Fence(t.ctx))
	}

	for target := range t.size {
		for origin, at := range t.deal(len(model[target]), true) {
			from := t.exactly(len(at.indices))
			src := series(100+origin, from.extent)
			at.scatter(model[target], from.gather(src))
			if origin == t.rank {
				w.Put(from.buffer(src), target, at.region)
			}
		}
	}
	endPhase("Put")

	operators := []struct {
		op    mpi.Op[int64]
		apply func(a, b int64) int64
	}{
		{mpi.Sum[int64], func(a, b int64) int64 { return a + b }},
		{mpi.Prod[int64], func(a, b int64) int64 { return a * b }},
		{mpi.Min[int64], func(a, b int64) int64 { return min(a, b) }},
		{mpi.Xor[int64], func(a, b int64) int64 { return a ^ b }},
		{mpi.Replace[int64], func(_, b int64) int64 { return b }},
	}
	// accumulate returns a check of the values that origin fetches.
	accumulate := func(origin, target, operator int, fetch bool) func() {
		at := t.box(shapes[target])
		from, to := t.exactly(len(at.indices)), t.exactly(len(at.indices))
		src, dst := series(t.IntN(200), from.extent), make([]int64, to.extent)
		want := to.scatter(slices.Clone(dst), at.gather(model[target]))
		for i, v := range from.gather(src) {
			model[target][at.indices[i]] = operators[operator].apply(model[target][at.indices[i]], v)
		}
		if origin == t.rank && fetch {
			w.GetAccumulate(to.buffer(dst), from.buffer(src), target, at.region, operators[operator].op)
			return func() { expectAll("GetAccumulate", dst, want) }
		} else if origin == t.rank {
			w.Accumulate(from.buffer(src), target, at.region, operators[operator].op)
		}
		return func() {}
	}

	commutative := t.IntN(len(operators) - 1)
	for range 3 * t.size {
		accumulate(t.IntN(t.size), t.IntN(t.size), commutative, false)
	}
	endPhase("Accumulate from every rank")

	// With one origin for each target, any operators apply in order.
	var checks []func()
	for target := range t.size {
		origin := t.IntN(t.size)
		for range 3 {
			checks = append(checks, accumulate(origin, target, t.IntN(len(operators)), t.flip()))
		}
	}
	endPhase("Accumulate in order")

	// A burst of small accesses, which share messages, between two long ones.
	for target := range t.size {
		if t.rank != (target+1)%t.size {
			continue
		}
		whole, singly := make([]int64, len(model[target])), make([]int64, min(len(model[target]), 700))
		w.Get(mpi.Slice(whole), target, mpi.At(0))
		for i := range singly {
			w.Get(mpi.Slice(singly[i:i+1]), target, mpi.At(i))
		}
		check(w.Flush(t.ctx))
		expectAll("a whole Get", whole, model[target])
		expectAll("a burst of Gets", singly, whole[:len(singly)])
		for i := range singly {
			w.Put(mpi.Slice(whole[i:i+1]), target, mpi.At(len(singly)-1-i))
		}
		slices.Reverse(whole[len(singly):])
		w.Put(mpi.Slice(whole[len(singly):]), target, mpi.At(len(singly)))
	}
	for _, part := range model {
		slices.Reverse(part[:min(len(part), 700)])
		slices.Reverse(part[min(len(part), 700):])
	}
	endPhase("a burst of Puts")

	for target := range t.size {
		at := t.box(shapes[target])
		to := t.exactly(len(at.indices))
		dst := series(-2, to.extent)
		want := to.scatter(slices.Clone(dst), at.gather(model[target]))
		w.Get(to.buffer(dst), target, at.region)
		checks = append(checks, func() { expectAll("Get", dst, want) })
	}
	must(w.Iflush().Wait(t.ctx))
	for _, check := range checks {
		check()
	}
	check(w.Close(t.ctx))
}

// atomics has all ranks contend for three elements. Each history must be one
// that a serial run could have had.
func atomics(t *trial) {
	const counter, swapped, compared = 0, 1, 2
	owner, rounds := t.IntN(t.size), 1+t.IntN(12)
	var local []int
	if t.rank == owner {
		local = make([]int, 3)
	}
	w := newWindow(t, local)
	var tickets, displaced []int
	for round := range rounds {
		tickets = append(tickets, must(w.FetchAndOp(t.ctx, 1, owner, counter, mpi.Sum)))
		displaced = append(displaced, must(w.FetchAndOp(t.ctx, 1+t.rank*rounds+round, owner, swapped, mpi.Replace)))
		for seen, old := must(w.Load(t.ctx, owner, compared)), -1; seen != old; {
			old = seen
			seen = must(w.CompareAndSwap(t.ctx, old, old+1, owner, compared))
		}
	}
	check(w.Fence(t.ctx))

	total := t.size * rounds
	upTo := make([]int, total+1)
	for i := range upTo {
		upTo[i] = i
	}
	expect("a rank's tickets rising", slices.IsSorted(tickets), true)
	for index, history := range [][]int{counter: tickets, swapped: displaced} {
		all := append(must(mpi.AppendAllgather(t.ctx, t.c, nil, history)), must(w.Load(t.ctx, owner, index)))
		slices.Sort(all)
		expectAll("the values that an element has had", all, upTo)
	}
	expect("the count kept by CompareAndSwap", must(w.Load(t.ctx, owner, compared)), total)
	check(w.Close(t.ctx))
}

// locks has writers increment every element in separate steps, which readers
// must never see half done.
func locks(t *trial) {
	n := 2 + t.IntN(t.scale()/10+1)
	w := newWindow(t, make([]int, n))
	increments := make([]int, t.size)
	for range 8 * t.size {
		origin, target, write := t.IntN(t.size), t.IntN(min(t.size, 2)), t.flip()
		lock := w.LockShared
		if write {
			lock = w.Lock
			increments[target]++
		}
		if origin != t.rank {
			continue
		}
		check(lock(t.ctx, target))
		values := make([]int, n)
		w.Get(mpi.Slice(values), target, mpi.At(0))
		check(w.Flush(t.ctx))
		expectAll("what the lock guards", values, slices.Repeat(values[:1], n))
		if write {
			values = slices.Repeat([]int{values[0] + 1}, n)
			w.Put(mpi.Slice(values[:1]), target, mpi.At(0))
			check(w.Flush(t.ctx))
			w.Put(mpi.Slice(values[1:]), target, mpi.At(1))
		}
		check(w.Unlock(t.ctx, target))
	}
	check(w.Fence(t.ctx))
	expectAll("the counts", w.Local(), slices.Repeat(increments[t.rank:t.rank+1], n))
	check(w.Close(t.ctx))
}

// sharedWindow mixes plain loads and stores with the window's methods.
func sharedWindow(t *trial) {
	node := must(t.c.SplitNode(t.ctx))
	lengths, scale := make([]int, node.Size()), t.scale()
	for rank := range lengths {
		lengths[rank] = t.IntN(3) * t.IntN(scale)
	}
	rank, next := node.Rank(), (node.Rank()+1)%node.Size()
	w := must(mpi.NewSharedWindow[int64](t.ctx, node, lengths[rank]))
	expectAll("a new window", w.Local(), make([]int64, lengths[rank]))
	check(w.Fence(t.ctx))

	half := lengths[next] / 2
	values := series(next, lengths[next])
	copy(must(w.Shared(next)), values[:half])
	w.Put(mpi.Slice(values[half:]), next, mpi.At(half))
	check(w.Fence(t.ctx))
	for target, n := range lengths {
		w.Accumulate(mpi.Slice(slices.Repeat([]int64{1}, n)), target, mpi.At(0), mpi.Sum)
	}
	check(w.Fence(t.ctx))

	for target, n := range lengths {
		want, got := series(target, n), make([]int64, n)
		for i := range want {
			want[i] += int64(node.Size())
		}
		w.Get(mpi.Slice(got), target, mpi.At(0))
		check(w.Flush(t.ctx))
		expectAll("Get", got, want)
		expectAll("Shared", must(w.Shared(target)), want)
	}
	check(w.Close(t.ctx))
	check(node.Close(t.ctx))
}
