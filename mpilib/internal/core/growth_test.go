package core

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// A burst is one rank's part in moving a byte for each tag from rank 0 to rank 1.
type burst struct {
	*Comm
	tb       testing.TB
	ctx      context.Context
	bytes    []byte
	requests []Request
}

func (b *burst) buffer(tag int) *datatype.Buffer {
	return &datatype.Buffer{Bytes: b.bytes[tag : tag+1]}
}

// meet returns once each rank has all that the other has sent so far.
func (b *burst) meet() {
	other, none := 1-b.Rank(), &datatype.Buffer{}
	_, err := b.SendRecv(b.ctx, "SendRecv", none, other, len(b.bytes), none, other, len(b.bytes))
	check(b.tb, err)
}

func (b *burst) startSends(mode SendMode) {
	for tag := range b.bytes {
		b.requests[tag] = b.StartSend("Isend", b.buffer(tag), 1, tag, mode)
	}
}

func (b *burst) startReceives(from int) {
	for tag := range b.bytes {
		b.requests[tag] = b.StartRecv("Irecv", b.buffer(tag), from, tag)
	}
}

func (b *burst) unexpected(order []int, mode SendMode, from int) {
	if b.Rank() == 0 {
		b.startSends(mode)
		b.meet()
		return
	}
	b.meet()
	for _, tag := range order {
		b.requests[tag] = b.StartRecv("Irecv", b.buffer(tag), from, tag)
	}
}

func (b *burst) posted(order []int, from int) {
	if b.Rank() == 1 {
		b.startReceives(from)
		b.meet()
		return
	}
	b.meet()
	for _, tag := range order {
		check(b.tb, b.Send(b.ctx, "Send", b.buffer(tag), 1, tag, Standard))
	}
}

func (b *burst) waitAny(order []int) {
	b.posted(order, 0)
	for range len(order) * b.Rank() {
		_, err := waitAny(b.ctx, b.requests)
		check(b.tb, err)
	}
}

func (b *burst) cancel(order []int) {
	b.startReceives(1 - b.Rank())
	for _, tag := range order {
		b.requests[tag].Cancel()
	}
	for _, r := range b.requests {
		if _, err := r.Wait(b.ctx, "Wait"); err == nil {
			b.tb.Error("a cancelled receive succeeded")
		}
	}
	clear(b.requests)
}

func (b *burst) parts(order []int) {
	plan, sending := b.NewPlan("Plan"), b.Rank() == 0
	parts := plan.AddParts("Parts", datatype.Buffer{Bytes: b.bytes}, len(order), 1-b.Rank(), 0, sending, nil)
	if !sending {
		b.meet()
		b.requests[0] = plan.Start("Start")
		return
	}
	b.requests[0] = plan.Start("Start")
	for _, i := range order {
		check(b.tb, parts.MarkReady(i))
	}
	b.meet()
}

func cpuSeconds(tb testing.TB) float64 {
	var usage syscall.Rusage
	check(tb, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

// BenchmarkGrowth reports the CPU time of two new ranks for 20,000 and for 200,000
// messages in each of three orders, and the ratio of the two. It exceeds 10 where the larger
// burst outgrows the cache, or runs out of credit and so has its messages announced.
func BenchmarkGrowth(b *testing.B) {
	for _, c := range []struct {
		name string
		run  func(b *burst, order []int)
	}{
		{"unexpected", func(b *burst, order []int) { b.unexpected(order, Standard, 0) }},
		{"synchronous", func(b *burst, order []int) { b.unexpected(order, Synchronous, 0) }},
		{"unexpected-any-source", func(b *burst, order []int) { b.unexpected(order, Synchronous, AnySource) }},
		{"posted", func(b *burst, order []int) { b.posted(order, 0) }},
		{"posted-any-source", func(b *burst, order []int) { b.posted(order, AnySource) }},
		{"wait-any", (*burst).waitAny},
		{"cancel", (*burst).cancel},
		{"parts", (*burst).parts},
	} {
		for _, order := range []string{"in-order", "reversed", "shuffled"} {
			b.Run(c.name+"/"+order, func(b *testing.B) {
				const n = 20_000
				var few, many float64
				for b.Loop() {
					few += timeBurst(b, tagsIn(order, n), c.run)
					many += timeBurst(b, tagsIn(order, 10*n), c.run)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(1e3*few/float64(b.N), fmt.Sprint("cpu-ms/", n))
				b.ReportMetric(1e3*many/float64(b.N), fmt.Sprint("cpu-ms/", 10*n))
				b.ReportMetric(many/few, "ratio")
			})
		}
	}
}

func tagsIn(order string, n int) []int {
	tags := rand.New(rand.NewPCG(1, 1)).Perm(n)
	if order != "shuffled" {
		slices.Sort(tags)
	}
	if order == "reversed" {
		slices.Reverse(tags)
	}
	return tags
}

func timeBurst(b *testing.B, order []int, run func(b *burst, order []int)) (seconds float64) {
	n := len(order)
	debug.FreeOSMemory() // so that both sizes pay for their pages
	runJob(b, []int{0, 0}, func(c *Comm) {
		burst := &burst{Comm: c, tb: b, ctx: b.Context(), bytes: make([]byte, n), requests: make([]Request, n)}
		burst.meet()
		start := cpuSeconds(b)
		run(burst, order)
		for _, err := range WaitAll(burst.ctx, "WaitAll", burst.requests, nil) {
			b.Error(err)
		}
		burst.meet()
		if c.Rank() == 1 {
			seconds = cpuSeconds(b) - start
		}
	})
	return seconds
}
