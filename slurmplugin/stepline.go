package slurmplugin

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/gompi-hpc/gompi/pmixsrv"
)

// The limits keep a line within the 1,024 bytes that slurmstepd logs.
const (
	stepLineFormat = 1
	maxName        = 64
	maxCause       = 640
)

// stepLine gives a step's summary in the format of docs/admin/monitoring.md, or nothing for nil.
func stepLine(step string, ranks int, s *pmixsrv.Summary) string {
	if s == nil {
		return ""
	}
	startup := "null"
	if s.Startup > 0 {
		startup = strconv.FormatFloat(float64(s.Startup)/float64(time.Millisecond), 'f', 1, 64)
	}
	return fmt.Sprintf(`{"format":%d,"step":%s,"library":%s,"release":%s,"ranks":%d,"startup_ms":%s,"outcome":%s,"cause":%s}`,
		stepLineFormat, quote(step, maxName), quote(s.Library, maxName), quote(s.Release, maxName), ranks, startup,
		quote(string(s.Outcome), maxName), quote(s.Cause, maxCause))
}

// quote gives a JSON string, cut after limit bytes. It is in printable ASCII, since slurmstepd
// replaces any other byte, and encoding/json cannot be told to keep to that.
func quote(text string, limit int) string {
	var b strings.Builder
	for _, r := range text {
		escaped := escape(r)
		if b.Len()+len(escaped) > limit {
			b.WriteString("...")
			break
		}
		b.WriteString(escaped)
	}
	return `"` + b.String() + `"`
}

func escape(r rune) (escaped string) {
	switch {
	case r == '"' || r == '\\':
		return `\` + string(r)
	case ' ' <= r && r <= '~':
		return string(r)
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		escaped += fmt.Sprintf(`\u%04x`, unit)
	}
	return escaped
}
