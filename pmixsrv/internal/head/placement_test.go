package head

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// testPool has one rank on n1, and five free slots.
func testPool() pool {
	return pool{
		{Host: Host{Name: "n1", Slots: 2, MaxSlots: 3}, ranks: 1},
		{Host: Host{Name: "n2.site", Slots: 2, MaxSlots: 3}},
		{Host: Host{Name: "n3", Slots: 4, MaxSlots: 4, Taken: 2}},
		{Host: Host{Name: "n4", Slots: 2, Gone: true}},
	}
}

func TestPlacement(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		apps []*wire.App
		want string
	}{
		{[]*wire.App{{Count: 3}}, "n1 n2.site n2.site [3]"},
		{[]*wire.App{{Count: 5}}, "n1 n2.site n2.site n3 n3 [5]"},
		{[]*wire.App{{Count: 7}}, "n1 n1 n2.site n2.site n2.site n3 n3 [7]"},
		{[]*wire.App{{Count: 2, Hosts: "n3"}, {Count: 2}}, "n3 n3 n1 n2.site [2 2]"},
		{[]*wire.App{{Count: 5, Hosts: "n3:2, n[1-2]"}}, "n3 n3 n1 n2.site n3 [5]"},
		{[]*wire.App{{Count: 5, Hosts: "N1.site,n4,n3"}}, "n1 n3 n1 n3 n3 [5]"},
		{[]*wire.App{{Count: 9, Soft: "0,2:100:2"}, {Count: 3, Soft: "3:2:-1"}}, "n1 n2.site n2.site n3 n1 n3 [4 2]"},
		{[]*wire.App{{Count: 9, Soft: "1:9", Hosts: "n2"}}, "n2.site n2.site [2]"},
		{[]*wire.App{{Count: 2, Soft: "3:9"}}, `the info key soft, "3:9", allows no number of ranks from 1 to 2`},
		{[]*wire.App{{Count: 2, Soft: "1:2:0"}}, `the info key soft has "1:2:0"`},
		{[]*wire.App{{Count: 10}}, "10 more ranks do not fit, since the job's hosts have room for 9"},
		{[]*wire.App{{Count: 1, Hosts: "n4"}}, "1 more ranks do not fit on n4"},
		{[]*wire.App{{Count: 1, Hosts: "n1,elsewhere"}}, "names elsewhere, which is not among the job's hosts, n1,n2.site,n[3-4]"},
		{[]*wire.App{{Count: 1, Hosts: "n1:x"}}, `the info key host has "n1:x"`},
		{[]*wire.App{{Count: 1}, {Count: 1<<32 - 1}}, "must have from 1 to"},
		{nil, "names no program"},
	} {
		hostOf, counts, err := testPool().place(test.apps)
		got := fmt.Sprint(strings.Join(pool(hostOf).names(), " "), " ", counts)
		if got != test.want && (err == nil || !strings.Contains(err.Error(), test.want)) {
			t.Errorf("%v: got %s, %v; want %s", test.apps, got, err, test.want)
		}
	}
}

func FuzzSpawnKeys(f *testing.F) {
	f.Add("n3:2,n[1-2]", "0,2:100:2", uint8(5))
	f.Add("", "9:1:-4", uint8(9))
	f.Fuzz(func(t *testing.T, hosts, soft string, count uint8) {
		p := testPool()
		hostOf, counts, err := p.place([]*wire.App{{Count: uint32(count), Hosts: hosts, Soft: soft}})
		if err != nil {
			return
		}
		if n := len(hostOf); n != int(counts[0]) || n < 1 || n > int(count) || soft == "" && n != int(count) {
			t.Errorf("%d ranks were placed of %d, and %d counted", n, count, counts[0])
		}
		for _, c := range p {
			if c.ranks > c.MaxSlots {
				t.Errorf("%s has %d ranks", c.Name, c.ranks)
			}
		}
	})
}
