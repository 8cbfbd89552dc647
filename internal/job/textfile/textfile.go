// Package textfile reads the files that users give to the launcher, a line at a time.
// It takes LF or CRLF and a UTF-8 byte order mark, and knows no syntax beyond that.
package textfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

// MaxSize is the most bytes in a file.
const MaxSize = 16 << 20

// EachLine calls read with each line of r, and stops at its first error.
// Errors start with name and, where there is one, the number of the line.
func EachLine(name string, r io.Reader, maxLine int, read func(line string) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	number, size := 1, 0
	for ; lines.Scan(); number++ {
		size += len(lines.Bytes()) + 1
		if size > MaxSize {
			return fmt.Errorf("%s is larger than %d MiB", name, MaxSize>>20)
		}
		line := strings.TrimPrefix(lines.Text(), "\ufeff")
		if strings.ContainsAny(line, "\x00\r") {
			return fmt.Errorf("%s:%d: not plain text; save the file as UTF-8 with LF or CRLF line ends", name, number)
		}
		if err := read(line); err != nil {
			return fmt.Errorf("%s:%d: %w", name, number, err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s:%d: the line is longer than %d bytes", name, number, maxLine)
	}
	return lines.Err()
}
