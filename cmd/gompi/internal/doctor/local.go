package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/settings"
)

// localLimit keeps a local check well inside the minute that slurmd gives a health check.
const localLimit = 20 * time.Second

// RunLocal checks this node with no job. An error means that it could not tell.
//
// A site may drain the node for a problem, so only what would fail a job is one. The rest are
// notes, and resource limits are left out, since a job's are not this process's.
func RunLocal(ctx context.Context, pluginDir string) (*Report, error) {
	ctx, cancel := context.WithTimeout(ctx, localLimit)
	defer cancel()
	var pluginDirs []string
	if pluginDir != "" {
		pluginDirs = filepath.SplitList(pluginDir)
	}
	hostname, _ := os.Hostname()
	name := cmp.Or(os.Getenv("SLURMD_NODENAME"), hostname)
	c, err := describeCluster(ctx, pluginDirs)
	var f facts
	if err == nil {
		f = gatherFacts(ctx, c.pluginDirs, "")
		f.Fabric = gatherFabric(ctx, false, false)
	}
	switch {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%s was not checked: Slurm's commands or gompid gave no answer in %v; with --plugin-dir the controller is not asked", name, localLimit)
	case err != nil:
		return nil, fmt.Errorf("%s was not checked: %w; put Slurm's commands on PATH, and give --plugin-dir so that the controller is not asked", name, err)
	}
	report := &Report{Format: format, Host: Host{Name: name, Slurm: c.release}, Nodes: []*Host{}}
	for _, warning := range f.SettingsWarnings {
		report.Host.note(checkSettings, warning, "correct or remove the setting")
	}
	f.SettingsWarnings = nil
	report.Host.judgeNode(f, f, c.pluginDirs)
	report.Host.judgeProviders(f.Fabric, false)
	report.Host.judgeListening(errorText(tryListening()))
	report.conclude()
	return report, nil
}

func tryListening() error {
	config := probeConfig(hello.NewKey())
	config.Settings.Ports = settings.Ports{} // running jobs may hold all of theirs, or need the one that this would take
	_, stop, err := answerDials(config)
	stop()
	return err
}

// WriteProblems writes a line for each problem of a local check, and nothing else.
func (r *Report) WriteProblems(w io.Writer) error {
	var text strings.Builder
	for _, p := range r.Host.Problems {
		fmt.Fprintf(&text, "gompi: %s: %s; %s\n", r.Host.Name, p.What, p.Remedy)
	}
	_, err := io.WriteString(w, text.String())
	return err
}
