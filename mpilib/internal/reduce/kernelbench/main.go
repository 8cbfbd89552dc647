// Kernelbench times the reduction kernels for the benchmark, which cannot import them.
// bench/programs/c/kernels.c is its C twin. Operations have names such as "sum-float64".
package main

import (
	"errors"
	"log"
	"reflect"
	"strings"
	"time"
	"unsafe"

	"github.com/gompi-hpc/gompi/internal/benchproto"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

var (
	operators = map[string]reduce.ID{"sum": reduce.Sum, "min": reduce.Min, "max": reduce.Max}
	types     = map[string]func(reduce.ID, benchproto.Command) benchproto.Done{
		"float64": measure[float64], "float32": measure[float32], "int64": measure[int64], "int32": measure[int32],
	}
)

const maxBytes = 4 << 20

var arena = make([]byte, 3*maxBytes)

func main() {
	err := benchproto.Serve(1, 1, func(cmd benchproto.Command) (benchproto.Done, error) {
		operator, element, _ := strings.Cut(cmd.Operation, "-")
		if operators[operator] == reduce.None || types[element] == nil || cmd.Bytes > maxBytes {
			return benchproto.Done{}, errors.New("unknown operation or size")
		}
		return types[element](operators[operator], cmd), nil
	})
	if err != nil {
		log.Fatal(err)
	}
}

func measure[T float64 | float32 | int64 | int32](id reduce.ID, cmd benchproto.Command) benchproto.Done {
	op := reduce.Builtin(id, reflect.TypeFor[T]().Kind())
	operand := func(i int) ([]byte, []T) {
		raw := arena[i*cmd.Bytes:][:cmd.Bytes]
		return raw, unsafe.Slice((*T)(unsafe.Pointer(&raw[0])), cmd.Bytes/int(unsafe.Sizeof(T(0))))
	}
	rawDst, dst := operand(0)
	rawA, a := operand(1)
	rawB, b := operand(2)
	for i := range dst {
		dst[i], a[i], b[i] = -1, T(i%7), T(i%5)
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
