package boot

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/gompi-hpc/gompi/internal/job/hostlist"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/proto/launchplan"
)

var (
	errNoAllocation = errors.New("launcher slurm needs an allocation; run this under salloc or sbatch")
	errBadTicket    = errors.New("got no ticket; its launcher must pass on standard input or the environment")
)

func unknownLauncher(name string) error {
	return fmt.Errorf("no launcher %q: it is not local, slurm or ssh, and %s%s is neither beside gompi nor on PATH", name, pluginPrefix, name)
}

func noPluginHost(name string) error {
	return fmt.Errorf("launcher %s is a plugin, which needs %s beside gompi or on PATH; install it with gompi", name, launchplan.Host)
}

func launchFailed(launcher string, hosts []string, cause, said string) error {
	if said != "" {
		cause += ": " + said
	}
	if launcher == SSH {
		cause += fmt.Sprintf(`; "ssh %s true" must work without a prompt`, hosts[0])
	}
	return fmt.Errorf("cannot start a daemon on %s with %s: %s", hostlist.Compress(hosts), launcher, cause)
}

func cannotCallBack(host string, err error) error {
	if _, ok := errors.AsType[*hello.MismatchError](err); ok {
		return err
	}
	return fmt.Errorf("the daemon on %s cannot call back to the launching host: %w; check firewalls, GOMPI_INTERFACES and GOMPI_PORTS", host, err)
}

func unexpectedDaemon(names, expected []string) error {
	return fmt.Errorf("a daemon started on %q while %s had none; list hosts by the names that they give themselves",
		strings.TrimSpace(strings.Join(names, " ")), hostlist.Compress(expected))
}

// A commandLog keeps the end of what a launcher's command prints, to explain a
// failure. A line from one of our daemons fails the launch at once.
type commandLog struct {
	fail func(error)
	echo bool

	mu   sync.Mutex
	text []byte
}

func (l *commandLog) Write(p []byte) (int, error) {
	const keep = 4096
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.echo {
		_, _ = os.Stderr.Write(p)
	}
	l.text = append(l.text, p...)
	for line := range bytes.Lines(l.text) {
		if reason, ok := bytes.CutPrefix(line, []byte("gompi: ")); ok && line[len(line)-1] == '\n' {
			l.fail(errors.New(string(bytes.TrimSpace(reason))))
		}
	}
	l.text = l.text[max(0, len(l.text)-keep):]
	return len(p), nil
}

// tail returns the last lines, as one.
func (l *commandLog) tail() string {
	const keep = 3
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := strings.FieldsFunc(string(l.text), func(r rune) bool { return r < ' ' && r != '\t' })
	return strings.TrimSuffix(strings.Join(lines[max(0, len(lines)-keep):], " / "), ".")
}
