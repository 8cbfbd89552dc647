package pmixfront

import (
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
)

func TestLocalityKeys(t *testing.T) {
	// Two sockets of two cores, whose threads are numbered 4 apart. The node has one NUMA domain and shows no caches.
	m := hardware.Machine{
		hardware.NUMA:   {{0, 4, 1, 5, 2, 6, 3, 7}},
		hardware.Socket: {{0, 4, 1, 5}, {2, 6, 3, 7}},
		hardware.Core:   {{0, 4}, {1, 5}, {2, 6}, {3, 7}},
		hardware.Thread: {{0}, {4}, {1}, {5}, {2}, {6}, {3}, {7}},
	}
	set := func(text string) pmix.KVal { return kval(keyCPUSet, pmix.String(text)) }
	at := func(text string) pmix.KVal { return kval(keyLocality, pmix.String(text)) }
	onSocket := func(n uint16) pmix.KVal { return kval(keyPackageRank, pmix.Uint16(n)) }
	ranks := []struct {
		cpus []int // nil if unknown
		want []pmix.KVal
	}{
		{[]int{4}, []pmix.KVal{set("4"), at("SK0:CR0:HT1:NM0"), onSocket(0)}},
		{[]int{2, 3, 6, 7}, []pmix.KVal{set("2-3,6-7"), at("SK1:CR2-3:HT4-7:NM0"), onSocket(0)}},
		{[]int{1, 5}, []pmix.KVal{set("1,5"), at("SK0:CR1:HT2-3:NM0"), onSocket(1)}},
		{[]int{0, 3}, []pmix.KVal{set("0,3"), at("SK0-1:CR0,3:HT0,6:NM0")}},
		{m.All(), []pmix.KVal{at("NM0")}},
		{nil, nil},
	}
	var numbers []int
	allowed := map[int]*unix.CPUSet{}
	for number, rank := range ranks {
		numbers = append(numbers, number)
		if rank.cpus != nil {
			allowed[number] = &unix.CPUSet{}
		}
		for _, cpu := range rank.cpus {
			allowed[number].Set(cpu)
		}
	}
	got := localityKeys(m, numbers, allowed)
	for number, rank := range ranks {
		if !slices.Equal(got[number], rank.want) {
			t.Errorf("CPUs %v have %v, want %v", rank.cpus, got[number], rank.want)
		}
	}
}
