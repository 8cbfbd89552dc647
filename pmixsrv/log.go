package pmixsrv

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
)

// level is a log level, numbered as zerolog's. Nothing is logged above info,
// because Slurm copies errors to the user's terminal.
type level = zerolog.Level

const (
	trouble = zerolog.InfoLevel
	debug   = zerolog.DebugLevel // a step's life
	debug2  = zerolog.TraceLevel // each client and each fence
	debug3  = zerolog.TraceLevel - 1
)

const (
	maxText = 1000 // bytes of a job's own text that are shown

	// What ranks and strangers can cause is rationed: a burst, then one line each refill.
	troubleBurst  = 20
	troubleRefill = time.Minute
	detailBurst   = 20000
	detailRefill  = 10 * time.Millisecond
)

// logger writes to the host's log and, as GOMPI_DEBUG asks, to the user.
type logger struct {
	host      zerolog.Logger
	user      func(string)
	userLevel level
	prefix    string

	troubles, details ration
}

func newLogger(host zerolog.Logger, user func(string), asked settings.Level, where string) *logger {
	if host.GetLevel() < zerolog.GlobalLevel() {
		zerolog.SetGlobalLevel(debug3)
	}
	l := &logger{
		host: host, user: user, userLevel: zerolog.Disabled, prefix: "gompi: " + where + ": ",
		troubles: ration{burst: troubleBurst, refill: troubleRefill},
		details:  ration{burst: detailBurst, refill: detailRefill},
	}
	switch {
	case asked >= settings.LevelDebug:
		l.userLevel = debug - level(asked-settings.LevelDebug)
	case asked >= settings.LevelInfo:
		l.userLevel = trouble
	}
	return l
}

func (l *logger) wants(at level) bool { return at >= l.userLevel || at >= l.host.GetLevel() }

func (l *logger) printf(at level, format string, args ...any) {
	if !l.wants(at) {
		return
	}
	budget := &l.details
	if at == trouble {
		budget = &l.troubles
	}
	allowed, last := budget.take(time.Now())
	if !allowed {
		return
	}
	text := printable(fmt.Sprintf(format, args...))
	if last {
		text += " (too many lines; some that follow are dropped)"
	}
	l.host.WithLevel(at).Msg(text)
	if at >= l.userLevel {
		l.user(l.prefix + text)
	}
}

// verdict records what the user hears from elsewhere, such as why the job ends.
func (l *logger) verdict(text string) {
	for line := range strings.SplitSeq(text, "\n") {
		l.host.WithLevel(trouble).Msg(line)
	}
}

// ration is a token bucket.
type ration struct {
	burst  int
	refill time.Duration

	mu   sync.Mutex
	full time.Time // when all that was taken will be back
}

func (r *ration) take(now time.Time) (allowed, last bool) {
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

// printable makes any bytes one line of valid UTF-8 of bounded length.
func printable(text string) string {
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

func since(start time.Time) time.Duration { return time.Since(start).Round(10 * time.Microsecond) }
