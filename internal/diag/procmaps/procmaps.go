// Package procmaps parses the lines of /proc/PID/maps, which also head the entries of smaps.
package procmaps

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Mapping is one line.
type Mapping struct {
	Start, End    uint64
	Writable      bool
	Offset        uint64
	Device, Inode uint64
	Path          string // as the kernel writes it: a file, a name such as "[vdso]", or ""
}

// Anonymous reports whether no file lies behind the mapping.
func (m Mapping) Anonymous() bool { return m.Device == 0 && m.Inode == 0 }

// Parse reads "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH".
func Parse(line string) (m Mapping, ok bool) {
	fields := strings.SplitN(line, " ", 6)
	if len(fields) < 5 || len(fields[1]) != 4 {
		return Mapping{}, false
	}
	ok = true
	number := func(text string, base int) uint64 {
		value, err := strconv.ParseUint(text, base, 64)
		ok = ok && err == nil
		return value
	}
	start, end, _ := strings.Cut(fields[0], "-")
	major, minor, _ := strings.Cut(fields[3], ":")
	m = Mapping{
		Start:    number(start, 16),
		End:      number(end, 16),
		Writable: fields[1][1] == 'w',
		Offset:   number(fields[2], 16),
		Device:   unix.Mkdev(uint32(number(major, 16)), uint32(number(minor, 16))),
		Inode:    number(fields[4], 10),
	}
	if !ok || m.End <= m.Start {
		return Mapping{}, false
	}
	if len(fields) == 6 {
		m.Path = strings.TrimLeft(fields[5], " ")
	}
	return m, true
}
