// Package steplog turns the zerolog events of a head or server into lines of text
// at Slurm's log levels, for slurmd.log and for GOMPI_DEBUG. It keeps no state and
// adds no time stamp.
package steplog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/rs/zerolog"

	"github.com/gompi-hpc/gompi/internal/settings"
)

// A Sink takes the lines at Level and below. No line holds a control character.
type Sink struct {
	Level settings.Level
	Write func(level settings.Level, line string)
}

// Terminal returns the sink that shows a user's own job to the user. who is such as "n2".
func Terminal(w io.Writer, level settings.Level, who string) Sink {
	return Sink{level, func(level settings.Level, line string) {
		fmt.Fprintf(w, "gompi: %v: %s: %s\n", level, who, line)
	}}
}

const debug3 = zerolog.TraceLevel - 1

// zerolog's default global level would hide debug3 from every logger.
func init() { zerolog.SetGlobalLevel(debug3) }

// New returns a logger that builds only the events that some sink wants.
func New(sinks ...Sink) zerolog.Logger {
	wanted := zerolog.Disabled
	for _, sink := range sinks {
		for level := zerolog.InfoLevel; level >= debug3 && slurmLevel(level) <= sink.Level; level-- {
			wanted = min(wanted, level)
		}
	}
	return zerolog.New(writer(sinks)).Level(wanted)
}

func slurmLevel(level zerolog.Level) settings.Level {
	switch {
	case level >= zerolog.InfoLevel:
		return settings.LevelInfo
	case level == zerolog.DebugLevel:
		return settings.LevelDebug
	case level == zerolog.TraceLevel:
		return settings.LevelDebug2
	}
	return settings.LevelDebug3
}

type writer []Sink

func (w writer) Write(event []byte) (int, error) { return w.WriteLevel(zerolog.InfoLevel, event) }

func (w writer) WriteLevel(level zerolog.Level, event []byte) (int, error) {
	message, fields, err := decode(event)
	if err != nil {
		return 0, err
	}
	for line := range strings.SplitSeq(strings.TrimPrefix(message, "gompi: "), "\n") {
		for _, sink := range w {
			if slurmLevel(level) <= sink.Level {
				sink.Write(slurmLevel(level), printable(line+fields))
			}
		}
		fields = ""
	}
	return len(event), nil
}

// decode returns an event's message, and its other fields in order as " key=value".
func decode(event []byte) (message, fields string, err error) {
	d := json.NewDecoder(bytes.NewReader(event))
	if _, err := d.Token(); err != nil {
		return "", "", err
	}
	for d.More() {
		key, err := d.Token()
		if err != nil {
			return "", "", err
		}
		var raw json.RawMessage
		if err := d.Decode(&raw); err != nil {
			return "", "", err
		}
		text := string(raw)
		isString := json.Unmarshal(raw, &text) == nil
		switch {
		case key == zerolog.LevelFieldName:
		case key == zerolog.MessageFieldName:
			message = text
		case isString && strings.ContainsAny(text, " \"=\n"):
			fields += fmt.Sprintf(" %s=%s", key, strconv.Quote(text))
		default:
			fields += fmt.Sprintf(" %s=%s", key, text)
		}
	}
	return message, fields, nil
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, text)
}
