// Package steplog is how a head or a server speaks: to its host's log, and to the user.
//
// Lines that ranks or other users can cause are rate-limited, and all are made printable.
// The package opens no file, and does not word the messages.
package steplog

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/rs/zerolog"

	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/serial"
)

// Level is a log level, numbered as zerolog's. Nothing is logged above info,
// because Slurm copies errors to the user's terminal.
type Level = zerolog.Level

// The levels.
const (
	Trouble = zerolog.InfoLevel
	Debug   = zerolog.DebugLevel // a step's life
	Debug2  = zerolog.TraceLevel // each client and each fence
	Debug3  = zerolog.TraceLevel - 1
)

const (
	maxText = 1000 // bytes of a job's own text that are shown

	// What ranks and other users can cause is limited: a burst, then one line each refill.
	troubleBurst  = 20
	troubleRefill = time.Minute
	detailBurst   = 20000
	detailRefill  = 10 * time.Millisecond
)

// Logger writes to the host's log and, as GOMPI_DEBUG asks, to the user.
type Logger struct {
	// Calls orders all calls to the host, so that one which is posted here follows the reports before it.
	Calls serial.Calls

	host      zerolog.Logger
	report    func(string)
	userLevel Level
	prefix    string

	troubles, details Limiter
}

// New makes a logger. The host shows text to the user through report, which may be nil.
func New(host zerolog.Logger, report func(string), asked settings.Level, where string) *Logger {
	if host.GetLevel() < zerolog.GlobalLevel() {
		zerolog.SetGlobalLevel(Debug3)
	}
	l := &Logger{
		host: host, report: report, userLevel: zerolog.Disabled, prefix: "gompi: " + where + ": ",
		troubles: Limiter{burst: troubleBurst, refill: troubleRefill},
		details:  Limiter{burst: detailBurst, refill: detailRefill},
	}
	switch {
	case asked >= settings.LevelDebug:
		l.userLevel = Debug - Level(asked-settings.LevelDebug)
	case asked >= settings.LevelInfo:
		l.userLevel = Trouble
	}
	return l
}

// Report shows text to the user, without waiting for the host.
func (l *Logger) Report(text string) {
	if l.report != nil {
		l.Calls.Post(func() { l.report(text) })
	}
}

// Wants reports whether anyone reads a level.
func (l *Logger) Wants(at Level) bool { return at >= l.userLevel || at >= l.host.GetLevel() }

// Printf logs one line, if the rate allows.
func (l *Logger) Printf(at Level, format string, args ...any) {
	if !l.Wants(at) {
		return
	}
	budget := &l.details
	if at == Trouble {
		budget = &l.troubles
	}
	allowed, last := budget.Take(time.Now())
	if !allowed {
		return
	}
	text := Printable(fmt.Sprintf(format, args...))
	if last {
		text += " (too many lines; some that follow are dropped)"
	}
	l.host.WithLevel(at).Msg(text)
	if at >= l.userLevel {
		l.Report(l.prefix + text)
	}
}

// Always logs, at any rate, what the user hears from elsewhere, such as why the job ends.
func (l *Logger) Always(text string) {
	for line := range strings.SplitSeq(text, "\n") {
		l.host.WithLevel(Trouble).Msg(line)
	}
}

// Limiter is a token bucket.
type Limiter struct {
	burst  int
	refill time.Duration

	mu   sync.Mutex
	full time.Time // when all that was taken will be back
}

// NewLimiter allows a burst of lines, and then one each refill.
func NewLimiter(refill time.Duration) *Limiter { return &Limiter{burst: troubleBurst, refill: refill} }

// Take reports whether a line is allowed now, and whether it is the last for a while.
func (r *Limiter) Take(now time.Time) (allowed, last bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.full.Before(now) {
		r.full = now
	}
	left := r.burst - int((r.full.Sub(now)+r.refill-1)/r.refill)
	if left <= 0 {
		return false, false
	}
	r.full = r.full.Add(r.refill)
	return true, left == 1
}

// Printable makes any bytes one line of valid UTF-8 of bounded length.
func Printable(text string) string {
	var b strings.Builder
	for i, r := range text {
		switch {
		case b.Len() >= maxText:
			return b.String() + "..."
		case r == utf8.RuneError:
			fmt.Fprintf(&b, `\x%02x`, text[i])
		case unicode.IsPrint(r):
			b.WriteRune(r)
		default:
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Since is the time since start, rounded for a log.
func Since(start time.Time) time.Duration { return time.Since(start).Round(10 * time.Microsecond) }
