package probe

import (
	"bufio"
	"encoding/binary"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

// startMover returns once the process is idle. It starts to work when begin is called.
func startMover(t *testing.T, mode string) (pid int, begin func()) {
	t.Helper()
	child := exec.Command(build(t, "mover"), mode, filepath.Join(t.TempDir(), "file"))
	stdin, err := child.StdinPipe()
	must(t, err)
	stdout, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	t.Cleanup(func() {
		_ = child.Process.Kill()
		_ = child.Wait()
	})
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	return child.Process.Pid, func() { stdin.Close() }
}

func TestMeter(t *testing.T) {
	build(t, "mover")
	if !inChild(t) {
		return
	}
	dropRoot(t)
	pid, begin := startMover(t, "poll")
	poller := Thread{PID: pid, TID: pid}
	polling := NewMeter([]Thread{poller})
	begin()
	for mode, sign := range map[string]func(*Meter) bool{
		"small": (*Meter).sweptMemory,
		"huge":  (*Meter).sweptMemory,
		"tcp":   (*Meter).usedSockets,
		"file":  (*Meter).usedFiles,
	} {
		t.Run(mode, func(t *testing.T) {
			pid, begin := startMover(t, mode)
			m := NewMeter([]Thread{{PID: 1 << 30, TID: 1 << 30}, {PID: pid, TID: pid}})
			if m.Moved() {
				t.Fatal("what it moved earlier counted")
			}
			begin()
			testcluster.Eventually(t, "the sign shows", func() bool { return sign(m) })
			if !m.Moved() || polling.Moved() {
				t.Errorf("the mover has moved: %v; the poller: %v", m.Moved(), polling.Moved())
			}
		})
	}
	testcluster.Eventually(t, "the poller has read much", func() bool {
		counts, _ := readFileCounts(poller)
		return counts.bytes > polling.files[poller].bytes+4*minFileBytes
	})
	if polling.Moved() {
		t.Error("polling counted")
	}
}

const smapsExample = `00400000-00c00000 rw-p 00000000 00:00 0                          [heap]
Referenced:         6000 kB
AnonHugePages:      4096 kB
7f0000000000-7f0010000000 rw-s 00000000 00:1a 17                 /dev/shm/Referenced: 1 kB
Referenced:        90000 kB
AnonHugePages:         0 kB
7f0020000000-7f0030000000 r--p 00000000 00:00 0
Referenced:        90000 kB
7f0040000000-7f0050000000 rw-p 00000000 00:00 0
Referenced:         2048 kB
AnonHugePages:    262144 kB
`

func TestParseSwept(t *testing.T) {
	got, err := parseSwept(strings.NewReader(smapsExample))
	if err != nil || got != (swept{largest: 6000 << 10, small: 1904 << 10}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzSockets(f *testing.F) {
	info := make([]byte, unsafe.Sizeof(unix.TCPInfo{}))
	reply := make([]byte, unix.SizeofNlMsghdr+diagReplySize)
	reply = binary.NativeEndian.AppendUint16(reply, uint16(unix.SizeofNlAttr+len(info)))
	reply = binary.NativeEndian.AppendUint16(reply, diagInfo)
	reply = append(reply, info...)
	binary.NativeEndian.PutUint32(reply, uint32(len(reply)))
	f.Add(reply)
	f.Fuzz(func(t *testing.T, part []byte) {
		counts := map[uint32]uint64{}
		_, _ = parseSockets(part, counts)
		if len(counts)*diagReplySize > len(part) {
			t.Errorf("%d sockets in %d bytes", len(counts), len(part))
		}
	})
}

func TestSweptMemoryIsJudgedInPages(t *testing.T) {
	oneLargeHugePage := swept{largest: 512 << 20, small: 2 << 20}
	if oneLargeHugePage.exceedsPolling(64<<10) || !oneLargeHugePage.exceedsPolling(4<<10) {
		t.Error("512 MiB are one huge page where pages have 64 KiB, and 256 where they have 4")
	}
}
