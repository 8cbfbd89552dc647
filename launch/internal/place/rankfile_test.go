package place

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
)

func TestRankfile(t *testing.T) {
	machine := newMachine(2, 2, 2)
	pool := []Host{{Name: "a", Slots: 1, Machine: machine}, {Name: "b", Slots: 2, MaxSlots: 2, Machine: machine, Bound: []hardware.CPUs{{0}}}}
	const two = "\ufeff# both\r\nrank 1 = a slot = 0:1;1:*\r\n\nrank 0=+n1 slot=1-2 # across sockets"
	for _, test := range []struct{ text, options, want string }{
		{two, "", "b:1-2,5-6 a:1-3,5-7"},
		{two, "-n 1", "b:1-2,5-6"},
		{two, "--bind-to none", "b a"},
		{two, "--map-by :HWTCPUS", "b:1,4 a:2-4,6-7"},
		{"rank 0=a slot=1:*:1\nrank 1=a slot=*", "", "a:6-7 a:0-7"},
		{two, "-n 3", "the rankfile has no line for rank 2..."},
		{two, "--map-by socket", "--rankfile places every rank itself..."},
		{two, "--bind-to socket", "--rankfile names cores..."},
		{"rank 0=b slot=0\nrank 1=b slot=1", "", ErrBusy.Error()},
		{"rank 0=b slot=0\nrank 1=b slot=1\nrank 2=b slot=2", "", "the rankfile puts 3 ranks on b, which may hold 2..."},
		{"rank 0=c slot=0", "", "the rankfile puts rank 0 on c, which is not among the job's hosts..."},
		{"rank 0=+n2 slot=0", "", "the rankfile puts rank 0 on +n2..."},
		{"rank 0=a slot=1:2", "", "the rankfile's slot=1:2 for rank 0 does not fit a: there is no core 2 among the 2..."},
		{"", "", "ranks has no line for rank 0"},
		{"rank 0=a slot=0\nrank 2=a slot=0", "", "ranks has no line for rank 1"},
		{"rank 0=a slot=0\nrank 0=a slot=1", "", "ranks:2: rank 0 is given twice"},
		{"rank 0=a", "", "ranks:1: a line is rank N=HOST slot=LIST..."},
		{"rank 0=-oProxy slot=0", "", `ranks:1: "-oProxy" is not a host name...`},
		{"rank 0=a slot=0-99999", "", "ranks:1: slot=0-99999 is not CORES..."},
		{"rank 0=a slot=0:0:0:0", "", "ranks:1: slot=0:0:0:0 is not CORES..."},
		{strings.Repeat("#", maxLine+1), "", "ranks:1: the line is longer than 4096 bytes"},
	} {
		path := filepath.Join(t.TempDir(), "Ranks")
		if err := os.WriteFile(path, []byte(test.text), 0o644); err != nil {
			t.Fatal(err)
		}
		expectLayouts(t, pool, map[string]string{"--map-by rankfile:file=" + path + " " + test.options: test.want})
	}
}

func FuzzRankfile(f *testing.F) {
	f.Add("rank 1=a slot=0:1;1:*\nrank 0=+n0 slot=1:0:1")
	pool := []Host{{Name: "a", Slots: 1, Machine: newMachine(2, 2, 2)}}
	f.Fuzz(func(t *testing.T, text string) {
		pins, err := ReadRankfile("ranks", strings.NewReader(text))
		if err != nil {
			return
		}
		p, err := Assign(pool, []int{0}, Request{Programs: []Program{{}}, Policy: Policy{Pins: pins}})
		if err == nil && len(p.CPUs[0]) != len(pins) {
			t.Errorf("%v are placed as %v", pins, p)
		}
	})
}
