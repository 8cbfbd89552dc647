package reduce_test

import (
	"errors"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
	"github.com/gompi-hpc/gompi/test/benchproto"
)

var (
	operators = map[string]reduce.ID{"sum": reduce.Sum, "min": reduce.Min, "max": reduce.Max}
	types     = map[string]func(reduce.ID, benchproto.Command, []byte) benchproto.Done{
		"float64": measure[float64], "float32": measure[float32], "int64": measure[int64], "int32": measure[int32],
	}
)

const maxBytes = 4 << 20

// BenchmarkOnRequest times kernels for make bench, which sends operations such as "sum-float64" on standard
// input. bench/programs/c/kernels.c is the same program in C.
func BenchmarkOnRequest(b *testing.B) {
	arena := make([]byte, 3*maxBytes)
	err := benchproto.Serve(1, 1, func(cmd benchproto.Command) (benchproto.Done, error) {
		operator, element, _ := strings.Cut(cmd.Operation, "-")
		if operators[operator] == reduce.None || types[element] == nil || cmd.Bytes > maxBytes {
			return benchproto.Done{}, errors.New("unknown operation or size")
		}
		return types[element](operators[operator], cmd, arena), nil
	})
	if err != nil {
		b.Fatal(err)
	}
}

func measure[T float64 | float32 | int64 | int32](id reduce.ID, cmd benchproto.Command, arena []byte) benchproto.Done {
	op := reduce.Builtin(id, reduce.Numbers(datatype.KindOf[T]()))
	operand := func(i int) ([]byte, []T) {
		raw := arena[i*cmd.Bytes:][:cmd.Bytes]
		return raw, unsafe.Slice((*T)(unsafe.Pointer(&raw[0])), cmd.Bytes/int(unsafe.Sizeof(T(0))))
	}
	rawDst, dst := operand(0)
	rawA, a := operand(1)
	rawB, b := operand(2)
	for i := range dst {
		dst[i] = -1
		a[i], b[i] = T(i%7), T(i%5)
	}
	for range cmd.WarmUp() {
		op.Combine(rawDst, rawA, rawB)
	}
	start := time.Now()
	for range cmd.Iterations {
		op.Combine(rawDst, rawA, rawB)
	}
	done := benchproto.Done{Seconds: time.Since(start).Seconds()}
	for i, got := range dst {
		want := [...]T{reduce.Sum: a[i] + b[i], reduce.Min: min(a[i], b[i]), reduce.Max: max(a[i], b[i])}[id]
		done.Wrong = done.Wrong || got != want
	}
	return done
}
