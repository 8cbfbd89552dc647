package settings

import (
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Level is a log level, numbered as Slurm numbers its own.
type Level int

// The levels, from silent to most detailed.
const (
	LevelOff   Level = 0
	LevelError Level = iota + 1
	LevelInfo
	LevelVerbose
	LevelDebug
	LevelDebug2
	LevelDebug3
	LevelDebug4
	LevelDebug5
)

var levelNames = []string{"error", "info", "verbose", "debug", "debug2", "debug3", "debug4", "debug5"}

func (l Level) String() string {
	if l < LevelError {
		return "off"
	}
	return levelNames[min(l, LevelDebug5)-LevelError]
}

func parseLevel(text string) (Level, bool) {
	if on, ok := parseSwitch(text); ok {
		if on {
			return LevelDebug, true
		}
		return LevelOff, true
	}
	text = strings.ToLower(text)
	i := slices.IndexFunc(levelNames, func(name string) bool { return name == text || name == "debug"+text })
	return LevelError + Level(i), i >= 0
}

func parseSwitch(text string) (on, ok bool) {
	switch strings.ToLower(text) {
	case "on", "yes", "true", "1":
		return true, true
	case "off", "no", "false", "0":
		return false, true
	}
	return false, false
}

// parseList splits "a, b" or "^a, b". The caret negates the whole list, and may be repeated on each item.
func parseList(text string) (items []string, exclude, ok bool) {
	text, exclude = strings.CutPrefix(text, "^")
	items = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for i, item := range items {
		item, negated := strings.CutPrefix(item, "^")
		if item == "" || negated && !exclude {
			return nil, false, false
		}
		items[i] = item
	}
	return items, exclude, len(items) > 0
}

// Interfaces selects network addresses. The zero value selects all.
type Interfaces struct {
	text     string
	exclude  bool
	patterns []string
	blocks   []netip.Prefix
}

// Allows reports whether addr, on the interface called name, is selected.
func (f Interfaces) Allows(name string, addr netip.Addr) bool {
	if f.text == "" {
		return true
	}
	listed := slices.ContainsFunc(f.blocks, func(b netip.Prefix) bool { return b.Contains(addr) }) ||
		slices.ContainsFunc(f.patterns, func(pattern string) bool {
			match, _ := path.Match(pattern, strings.ToLower(name)) // checked when parsed
			return match
		})
	return listed != f.exclude
}

func (f Interfaces) String() string {
	if f.text == "" {
		return "all"
	}
	return f.text
}

func parseInterfaces(text string) (Interfaces, bool) {
	if strings.EqualFold(text, "all") {
		return Interfaces{}, true
	}
	items, exclude, ok := parseList(strings.ToLower(text))
	f := Interfaces{text: text, exclude: exclude}
	for _, item := range items {
		if block, err := netip.ParsePrefix(item); err == nil {
			f.blocks = append(f.blocks, block)
		} else if addr, err := netip.ParseAddr(item); err == nil {
			f.blocks = append(f.blocks, netip.PrefixFrom(addr, addr.BitLen()))
		} else if _, err := path.Match(item, ""); err == nil && !strings.Contains(item, "/") {
			f.patterns = append(f.patterns, item)
		} else {
			return f, false
		}
	}
	return f, ok
}

// Ports is an inclusive range of TCP ports. The zero value lets the kernel choose.
type Ports struct{ First, Last uint16 }

func parsePorts(text string) (Ports, bool) {
	if strings.EqualFold(text, "any") {
		return Ports{}, true
	}
	from, to, _ := strings.Cut(text, "-")
	first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
	last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
	return Ports{uint16(first), uint16(last)}, firstErr == nil && lastErr == nil && 0 < first && first <= last
}

// parseDurationOrOff refuses a bare number other than 0: Slurm would read it as minutes, others as seconds.
func parseDurationOrOff(text string) (time.Duration, bool) {
	if on, ok := parseSwitch(text); ok {
		return 0, !on
	}
	d, err := time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(text), "")))
	return d, err == nil && d >= 0
}

func parsePeerTimeout(text string) (time.Duration, bool) {
	d, ok := parseDurationOrOff(text)
	return d, ok && d >= 2*time.Second // TCP keepalive counts in seconds, and needs one idle and one probe
}

// Profile says whether calls are measured, and where their trace goes.
type Profile struct {
	On    bool
	Trace string // empty for no trace
}

func parseProfile(text string) (Profile, bool) {
	if on, ok := parseSwitch(text); ok {
		return Profile{On: on}, true
	}
	return Profile{On: true, Trace: text}, strings.EqualFold(path.Ext(text), ".json")
}

func parseESS(text string) (string, bool) {
	text = strings.ToLower(text)
	if text == "auto" {
		return "", true
	}
	return text, text == "slurm" || text == "alps" || text == "standalone"
}

func parseDirectory(text string) (string, bool) { return text, path.IsAbs(text) }

func parseSize(text string) (int, bool) {
	n, err := strconv.ParseInt(text, 10, 32)
	return int(n), err == nil && n > 0
}
