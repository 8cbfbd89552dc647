package slurmplugin

import (
	"encoding/json"
	"strings"

	"github.com/rs/zerolog"

	"github.com/gompi-hpc/gompi/internal/settings"
)

// slurmLevels gives Slurm's level for each of zerolog's that the server uses.
var slurmLevels = map[zerolog.Level]settings.Level{
	zerolog.InfoLevel:      settings.LevelInfo,
	zerolog.DebugLevel:     settings.LevelDebug,
	zerolog.TraceLevel:     settings.LevelDebug2,
	zerolog.TraceLevel - 1: settings.LevelDebug3,
}

// slurmdLog passes the message of each event to slurmstepd. The server puts all it has to say there.
type slurmdLog func(level settings.Level, line string)

// upTo returns a logger that builds no event that Slurm would drop.
func (send slurmdLog) upTo(limit settings.Level) zerolog.Logger {
	wanted := zerolog.Disabled
	for ours, slurms := range slurmLevels {
		if slurms <= limit {
			wanted = min(wanted, ours)
		}
	}
	return zerolog.New(send).Level(wanted)
}

func (send slurmdLog) Write(event []byte) (int, error) {
	return send.WriteLevel(zerolog.InfoLevel, event)
}

func (send slurmdLog) WriteLevel(level zerolog.Level, event []byte) (int, error) {
	var fields struct{ Message string }
	if err := json.Unmarshal(event, &fields); err != nil {
		return 0, err
	}
	// Nothing goes above info, since Slurm copies errors to the user's terminal.
	send(slurmLevels[min(level, zerolog.InfoLevel)], strings.TrimPrefix(fields.Message, "gompi: "))
	return len(event), nil
}
