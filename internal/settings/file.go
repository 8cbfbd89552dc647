package settings

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
)

const maxFileSize = 64 << 10

func readFile(name string) ([]Value, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the settings file: %w", err)
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the settings file: %w", err)
	}
	return parseFile(name, string(data))
}

// parseFile returns the file's good lines, and an error for the first bad one.
func parseFile(name, text string) (values []Value, err error) {
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s: a settings file may hold at most %d KiB", name, maxFileSize>>10)
	}
	if strings.Contains(text, "\x00") {
		return nil, fmt.Errorf("%s: the file holds NUL bytes; save it as UTF-8 text", name)
	}
	text = strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(text)
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		source := fmt.Sprintf("%s:%d", name, i+1)
		key, value, found := strings.Cut(line, "=")
		if words := strings.Fields(key); len(words) == 2 && strings.EqualFold(words[0], "export") {
			key = words[1]
		}
		if found {
			values = append(values, Value{strings.TrimSpace(key), bareValue(value), source})
		} else if err == nil {
			err = fmt.Errorf("%s: expected NAME = VALUE, found %.80q", source, line)
		}
	}
	return values, err
}

// bareValue drops quotes, spaces and a trailing comment. A # starts a comment only after a space.
func bareValue(text string) string {
	if trimmed := strings.TrimSpace(text); trimmed != "" && (trimmed[0] == '"' || trimmed[0] == '\'') {
		inside, rest, closed := strings.Cut(trimmed[1:], trimmed[:1])
		rest = strings.TrimSpace(rest)
		if closed && (rest == "" || rest[0] == '#') {
			return inside
		}
	}
	for i := 1; i < len(text); i++ {
		if text[i] == '#' && unicode.IsSpace(rune(text[i-1])) {
			text = text[:i]
		}
	}
	return strings.TrimSpace(text)
}
