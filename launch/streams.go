package launch

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// Streams says where a job's standard streams go, if not to and from the usual places.
type Streams struct {
	InputRank   int
	MergeErrors bool // a rank's errors go where its output does
	Quiet       bool // the exit code alone tells of ranks that exit with another status than 0

	// OutputFile and ErrorFile name each rank's files, or are empty. In them %r is the rank,
	// %R the same with leading zeros, and %% a percent sign.
	OutputFile, ErrorFile string
	CopyToConsole         bool // what goes to those files is printed too
}

func (s Streams) message() (*wire.Streams, error) {
	// The files may be written by a process in another directory.
	dir, err := filepath.Abs("")
	absolute := func(pattern string) []byte {
		if pattern == "" || filepath.IsAbs(pattern) {
			return []byte(pattern)
		}
		return []byte(strings.ReplaceAll(dir, "%", "%%") + "/" + pattern)
	}
	if err != nil && s.OutputFile+s.ErrorFile != "" {
		return nil, fmt.Errorf("cannot find the working directory: %w", err)
	}
	return &wire.Streams{
		InputRank: int32(s.InputRank), MergeErrors: s.MergeErrors, Quiet: s.Quiet,
		OutputFile: absolute(s.OutputFile), ErrorFile: absolute(s.ErrorFile), CopyToConsole: s.CopyToConsole,
	}, nil
}
