// Scenarios is the Go twin of scenarios.c, which describes both.
package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

const room, none = 4096, -1

var (
	ctx              context.Context
	world            *mpi.Comm
	rank, size, seed int
	state            uint64
	log              []byte
	src, dst         = make([]int64, room), make([]int64, room)
)

func main() {
	mpi.Main(func(jobCtx context.Context, c *mpi.Comm) error {
		ctx, world, rank, size = jobCtx, c, c.Rank(), c.Size()
		for seed = range must(strconv.Atoi(os.Args[1])) {
			for i, scenario := range []func(){collectives, locations, groups, layouts, cartesian, graph, window, file} {
				state = uint64(100*seed + i)
				reset()
				scenario()
			}
		}
		return os.WriteFile(fmt.Sprint("rank.", rank), log, 0o644)
	})
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func draw(n int) int {
	state += 0x9e3779b97f4a7c15
	z := state
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return int((z ^ z>>31) % uint64(n))
}

func shuffled(n int) []int {
	list := make([]int, n)
	for i := range list {
		j := draw(i + 1)
		list[i] = list[j]
		list[j] = i
	}
	return list
}

func reset() {
	for i := range room {
		src[i], dst[i] = int64((rank+1)*10000+i), none
	}
}

func show[T int | int64](what string, values []T) {
	log = fmt.Appendf(log, "%s, seed %d:", what, seed)
	for _, v := range values {
		if v == mpi.NoRank {
			v = none
		}
		log = fmt.Appendf(log, " %d", v)
	}
	log = append(log, '\n')
	reset()
}

func sum(counts []int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

func onlyIf(condition bool, values []int64) []int64 {
	if condition {
		return values
	}
	return nil
}

func compose(f, g []int64) {
	for i := range f {
		a, b, c, d := f[i]>>32, f[i]&0xffff, g[i]>>32, g[i]&0xffff
		f[i] = (a*c&0xffff)<<32 | (b*c+d)&0xffff
	}
}

func collectives() {
	root, n, counts := draw(size), 1+draw(9), make([]int, size)
	for i := range counts {
		counts[i] = draw(6)
	}
	own, total := counts[rank], sum(counts)
	check(mpi.Gatherv(ctx, world, dst[:total], src[:own], counts, root))
	show("Gatherv", onlyIf(rank == root, dst[:total]))
	check(mpi.Scatterv(ctx, world, dst[:own], src[:total], counts, root))
	show("Scatterv", dst[:own])
	check(mpi.Allgatherv(ctx, world, dst[:total], src[:own], counts))
	show("Allgatherv", dst[:total])
	check(mpi.ReduceScatterv(ctx, world, dst[:own], src[:total], counts, mpi.Sum))
	show("ReduceScatterv", dst[:own])
	check(mpi.ReduceScatter(ctx, world, dst[:n], src[:n*size], mpi.Xor))
	show("ReduceScatter", dst[:n])

	in, to := make([]int, size), make([]int, size)
	for i := range size * size {
		count := draw(5)
		if i/size == rank {
			to[i%size] = count
		}
		if i%size == rank {
			in[i/size] = count
		}
	}
	check(mpi.Alltoallv(ctx, world, dst[:sum(in)], src[:sum(to)], in, to))
	show("Alltoallv", dst[:sum(in)])

	maps, op := make([]int64, n), mpi.NewOp(compose)
	for i := range maps {
		maps[i] = int64(2*(rank+i)+3)<<32 | int64(7*rank+i)
	}
	check(mpi.Reduce(ctx, world, dst[:n], maps, op, root))
	show("Reduce in rank order", onlyIf(rank == root, dst[:n]))
	check(mpi.Allreduce(ctx, world, dst[:n], maps, op))
	show("Allreduce in rank order", dst[:n])
	check(mpi.Scan(ctx, world, dst[:n], maps, op))
	show("Scan in rank order", dst[:n])
	check(mpi.Exscan(ctx, world, dst[:n], maps, op))
	show("Exscan in rank order", onlyIf(rank > 0, dst[:n]))
}

func locations() {
	const n = 6
	mine, best := make([]mpi.Loc[float64], n), make([]mpi.Loc[float64], n)
	for i := range size * n {
		if loc := (mpi.Loc[float64]{Value: float64(draw(3) - 1), Index: draw(50)}); i/n == rank {
			mine[i%n] = loc
		}
	}
	for i, op := range []mpi.Op[mpi.Loc[float64]]{mpi.MinLoc[float64], mpi.MaxLoc[float64]} {
		check(mpi.Allreduce(ctx, world, best, mine, op))
		var flat []int
		for _, loc := range best {
			flat = append(flat, int(loc.Value), loc.Index)
		}
		show([]string{"MinLoc", "MaxLoc"}[i], flat)
	}
}

func showMembers(what string, c *mpi.Comm) {
	var members []int
	if c != nil {
		members = must(mpi.AppendAllgather(ctx, c, nil, []int{rank}))
		check(c.Close(ctx))
	}
	show(what, members)
}

func groups() {
	a := must(world.Group().Include(shuffled(size)[:draw(size+1)]...))
	b := must(world.Group().Exclude(shuffled(size)[:draw(size+1)]...))
	names := []string{"Include", "Exclude", "Union", "Intersection", "Difference"}
	for i, g := range []mpi.Group{a, b, a.Union(b), a.Intersection(b), a.Difference(b)} {
		showMembers(names[i], must(world.Create(ctx, g)))
	}

	var color, key int
	for r := range size {
		if c, k := draw(3), draw(3); r == rank {
			color, key = []int{0, 1, mpi.NoColor}[c], k-1
		}
	}
	showMembers("Split", must(world.Split(ctx, color, key)))
}

func drawBox(shape []int) (start, sizes []int, count int) {
	count = 1
	for d, n := range shape {
		start = append(start, draw(n))
		sizes = append(sizes, 1+draw(n-start[d]))
		count *= sizes[d]
	}
	return start, sizes, count
}

func drawIndexed(s []int64, count int) mpi.Buffer {
	return mpi.Indexed(s, shuffled(2 * count)[:count], nil)
}

func layouts() {
	shift := func(in, out mpi.Buffer) {
		check(mpi.WaitAll(ctx, mpi.IrecvBuffer(world, in, (rank+size-1)%size, 0), mpi.IsendBuffer(world, out, (rank+1)%size, 0)))
	}
	shape := []int{4, 5, 6}
	start, sizes, count := drawBox(shape)
	shift(drawIndexed(dst, count), mpi.Subarray(src, shape, start, sizes))
	show("Subarray to Indexed", dst[:2*count])
	shift(mpi.Subarray(dst, shape, start, sizes), mpi.Strided(src, count, 1, 3))
	show("Strided to Subarray", dst[:120])
}

func cartesian() {
	ndims := 1 + draw(3)
	free := make([]int, ndims)
	show("dims", must(mpi.BalancedDims(1+draw(64), free...)))

	periodic, keep, coords := make([]bool, ndims), make([]bool, ndims), make([]int, ndims)
	for d := range ndims {
		periodic[d], keep[d] = draw(2) == 1, draw(2) == 1
	}
	cart := must(mpi.NewCart(ctx, world, free, periodic))
	show("Coords", cart.Coords())
	for d, n := range cart.Dims() {
		from, to, err := cart.Shift(d, draw(7)-3)
		check(err)
		show("Shift", []int{from, to})
		if periodic[d] {
			coords[d] = draw(20) - 10
		} else {
			coords[d] = draw(n)
		}
	}
	show("RankAt", []int{must(cart.RankAt(coords...))})
	keep[draw(ndims)] = true
	showMembers("Sub", must(cart.Sub(ctx, keep)).Comm())
	check(mpi.NeighborAllgather(ctx, cart.Graph(), dst[:4*ndims], src[:2]))
	show("NeighborAllgather on a grid", dst[:4*ndims])
	check(mpi.NeighborAlltoall(ctx, cart.Graph(), dst[:4*ndims], src[:4*ndims]))
	show("NeighborAlltoall on a grid", dst[:4*ndims])

	width, shape, cells := 1+draw(2), make([]int, ndims), 1
	for d := range shape {
		shape[d] = 3*width + draw(2)
		cells *= shape[d]
	}
	check(mpi.ExchangeHalo(ctx, cart, src[:cells], shape, width))
	show("halo", src[:cells])
	check(cart.Close(ctx))
}

func graph() {
	var sources, targets, in, to []int
	for range 3 * size {
		a, b, count := draw(size), draw(size), draw(4)
		if a == rank {
			targets, to = append(targets, b), append(to, count)
		}
		if b == rank {
			sources, in = append(sources, a), append(in, count)
		}
	}
	g := must(mpi.NewGraph(ctx, world, sources, targets))
	check(mpi.NeighborAlltoallv(ctx, g, dst[:sum(in)], src[:sum(to)], in, to))
	show("NeighborAlltoallv on a graph", dst[:sum(in)])
	check(g.Close(ctx))
}

func window() {
	const n = 120
	shape, target, local := []int{4, 5, 6}, (rank+1+draw(size))%size, make([]int64, n)
	for i := range local {
		local[i] = int64(rank - i)
	}
	w := must(mpi.NewWindow(ctx, world, local))

	start, sizes, count := drawBox(shape)
	w.Put(drawIndexed(src, count), target, mpi.Box(shape, start, sizes))
	check(w.Fence(ctx))
	start, sizes, count = drawBox(shape)
	op := []mpi.Op[int64]{mpi.Sum[int64], mpi.Max[int64], mpi.Xor[int64]}[draw(3)]
	for r := range size {
		w.Accumulate(mpi.Slice(src[:count]), r, mpi.Box(shape, start, sizes), op)
	}
	check(w.Fence(ctx))
	w.Get(mpi.Slice(dst[:n]), target, mpi.At(0))
	check(w.Fence(ctx))
	show("Put, Accumulate and Get", dst[:n])

	index := draw(n - 3)
	check(w.Lock(ctx, target))
	w.GetAccumulate(mpi.Slice(dst[:3]), mpi.Slice(src[:3]), target, mpi.At(index), mpi.Replace)
	dst[3] = must(w.FetchAndOp(ctx, src[5], target, index, mpi.Sum))
	dst[4] = must(w.CompareAndSwap(ctx, src[1], src[6], target, index+1))
	dst[5] = must(w.CompareAndSwap(ctx, src[1], src[7], target, index+2))
	check(w.Unlock(ctx, target))
	show("fetched", dst[:6])
	check(w.Close(ctx))
	show("window", local)
}

func file() {
	shape, header := []int{3, 2 * size, 5}, int64(8*draw(4))
	start, sizes := make([]int, 3), slices.Clone(shape)
	for d := range shape {
		start[d] = draw(2)
		sizes[d] -= start[d]
	}
	sizes[1] = 2 - start[1]
	start[1] += 2 * (size - 1 - rank)
	list := drawIndexed(src, sizes[0]*sizes[1]*sizes[2])

	f := must(mpi.OpenFile(ctx, world, fmt.Sprint("file.", seed), os.O_CREATE|os.O_RDWR, 0o644))
	check(f.Write(ctx, mpi.Slice(src[:1]), header, mpi.At(3*2*size*5+rank)))
	check(f.WriteAll(ctx, list, header, mpi.Box(shape, start, sizes)))
	check(f.Sync(ctx))
	start, sizes, count := drawBox(shape)
	check(f.ReadAll(ctx, mpi.Slice(dst[:count]), header, mpi.Box(shape, start, sizes)))
	check(f.Close(ctx))
	show("ReadAll", dst[:count])
}
