package steplog

import (
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/internal/settings"
)

func TestEachSinkGetsItsLevels(t *testing.T) {
	lines := []string{"info: n1: a\n", "debug: n1: b\n", "debug2: n1: c\n", "debug3: n1: d\n"}
	for level, n := range map[settings.Level]int{
		settings.LevelOff: 0, settings.LevelError: 0, settings.LevelInfo: 1, settings.LevelVerbose: 1,
		settings.LevelDebug: 2, settings.LevelDebug2: 3, settings.LevelDebug3: 4, settings.LevelDebug5: 4,
	} {
		var got, other strings.Builder
		log := New(Terminal(&got, level, "n1"), Terminal(&other, settings.LevelDebug, "n1"))
		log.Info().Msg("a")
		log.Debug().Msg("b")
		log.Trace().Msg("c")
		log.WithLevel(debug3).Msg("d")
		if got, want := strings.ReplaceAll(got.String(), "gompi: ", ""), strings.Join(lines[:n], ""); got != want {
			t.Errorf("at %v: got %q, want %q", level, got, want)
		}
		if n := strings.Count(other.String(), "\n"); n != 2 {
			t.Errorf("at %v the other sink got %d lines, want 2", level, n)
		}
	}
}

func TestTextCannotForgeALine(t *testing.T) {
	var got strings.Builder
	log := New(Terminal(&got, settings.LevelInfo, "n1"))
	log.Info().Int("rank", 3).Str("key", "a b\n").Msg("gompi: one\x1b[2J\r\n[date] error: two")
	want := "gompi: info: n1: one?[2J? rank=3 key=\"a b\\n\"\ngompi: info: n1: [date] error: two\n"
	if got.String() != want {
		t.Errorf("got %q, want %q", got.String(), want)
	}
}
