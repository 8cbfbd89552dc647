package unwind

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/gompi-hpc/gompi/internal/diag/procmaps"
)

const (
	vdsoPath      = "[vdso]"
	deletedSuffix = " (deleted)"
)

// fileID identifies a file as /proc/PID/maps does, which on overlayfs and btrfs is not as stat does.
type fileID struct {
	device, inode uint64
}

// mapping is a line of /proc/PID/maps.
type mapping struct {
	start, end uint64
	offset     uint64
	id         fileID
	path       string // a file's path without the mark of deletion, vdsoPath, or ""
}

func executable(permissions []byte) bool {
	return bytes.IndexByte(permissions, 'x') >= 0
}

// readMaps returns the mappings whose permissions are wanted, in order of address.
func readMaps(path string, wanted func(permissions []byte) bool) ([]mapping, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return parseMaps(file, wanted)
}

func parseMaps(r io.Reader, wanted func(permissions []byte) bool) ([]mapping, error) {
	var mappings []mapping
	lines := bufio.NewScanner(io.LimitReader(r, maxMapsBytes))
	for lines.Scan() {
		_, rest, _ := bytes.Cut(lines.Bytes(), []byte(" "))
		permissions, _, _ := bytes.Cut(rest, []byte(" "))
		if !wanted(permissions) {
			continue
		}
		m, err := parseMapping(lines.Text())
		if err != nil {
			return nil, err
		}
		// The kernel may repeat an address if the process maps memory between two reads.
		if len(mappings) > 0 && m.start < mappings[len(mappings)-1].end {
			continue
		}
		if len(mappings) == maxMappings {
			break
		}
		mappings = append(mappings, m)
	}
	return mappings, lines.Err()
}

func parseMapping(line string) (mapping, error) {
	m, ok := procmaps.Parse(line)
	if !ok {
		return mapping{}, fmt.Errorf("malformed mapping %q", line)
	}
	return mapping{start: m.Start, end: m.End, offset: m.Offset, id: fileID{m.Device, m.Inode}, path: mappedPath(m.Path)}, nil
}

func mappedPath(text string) string {
	if len(text) > maxNameBytes || text != vdsoPath && !strings.HasPrefix(text, "/") {
		return ""
	}
	return strings.ReplaceAll(strings.TrimSuffix(text, deletedSuffix), `\012`, "\n")
}
