package procwatch

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/internal/diag/procmaps"
)

// ReadFlag reads a C bool that a shared library exports, in a running process. The library's file name starts with prefix.
func ReadFlag(pid int, prefix, name string) (bool, error) {
	all := mappings(pid)
	first := slices.IndexFunc(all, func(m procmaps.Mapping) bool { return strings.HasPrefix(filepath.Base(m.Path), prefix) })
	if first < 0 {
		return false, fmt.Errorf("process %d shows no %s", pid, prefix)
	}
	offset, err := symbolOffset(fmt.Sprintf("/proc/%d/root%s", pid, all[first].Path), name)
	if err != nil {
		return false, err
	}
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err != nil {
		return false, err
	}
	defer memory.Close()
	var value [1]byte
	_, err = memory.ReadAt(value[:], int64(all[first].Start+offset))
	return value[0] != 0, err
}

func symbolOffset(path, name string) (uint64, error) {
	library, err := elf.Open(path)
	if err != nil {
		return 0, err
	}
	defer library.Close()
	symbols, err := library.DynamicSymbols()
	if err != nil {
		return 0, err
	}
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name && s.Section != elf.SHN_UNDEF })
	if i < 0 {
		return 0, fmt.Errorf("%s does not export %s", path, name)
	}
	return symbols[i].Value, nil
}
