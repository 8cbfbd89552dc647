package steplog

import (
	"bytes"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rs/zerolog"

	"github.com/gompi-hpc/gompi/internal/settings"
)

func TestLevelsAndRateLimit(t *testing.T) {
	var host bytes.Buffer
	var user []string
	l := New(zerolog.New(&host).Level(Trouble), func(line string) { user = append(user, line) }, settings.LevelDebug2, "n1")
	l.Printf(Debug2, "fence")
	l.Printf(Debug3, "request")
	l.Calls.Drain()
	if host.Len() != 0 || len(user) != 1 || user[0] != "gompi: n1: fence" {
		t.Errorf("the host got %q and the user %q", &host, user)
	}
	for range 1000 {
		l.Printf(Trouble, "flood")
	}
	l.Always("the cause")
	if n := strings.Count(host.String(), "flood"); n != troubleBurst || !strings.Contains(host.String(), "the cause") {
		t.Errorf("%d lines of a flood got through, or the verdict did not:\n%s", n, &host)
	}
	if allowed, _ := l.troubles.Take(time.Now().Add(troubleRefill)); !allowed {
		t.Error("the limiter does not refill")
	}
}

func FuzzPrintable(f *testing.F) {
	f.Add("a\r\n\x00\xff\u202e'" + strings.Repeat("é", maxText))
	f.Fuzz(func(t *testing.T, text string) {
		if got := Printable(text); !utf8.ValidString(got) || strings.ContainsAny(got, "\n\r\x00\x1b\u202e") || len(got) > maxText+16 {
			t.Errorf("%q gives %q", text, got)
		}
	})
}
