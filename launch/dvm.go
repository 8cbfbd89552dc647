package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/gompi-hpc/gompi/internal/net/framed"
	"github.com/gompi-hpc/gompi/launch/internal/boot"
	"github.com/gompi-hpc/gompi/launch/internal/console"
	"github.com/gompi-hpc/gompi/launch/internal/tuning"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// A DVM is the name of one of this user's virtual machines on this host. The
// empty name stands for the Slurm job's number or, outside a job, "default".
type DVM string

// DVMStatus describes a running DVM.
type DVMStatus struct {
	Name  string    `json:"name"`
	PID   int       `json:"pid"`
	Hosts []DVMHost `json:"hosts"`
	Jobs  []DVMJob  `json:"jobs"`
}

// DVMHost is a host of a DVM.
type DVMHost struct {
	Name  string `json:"name"`
	State string `json:"state"` // "up" or "lost"
	Slots int    `json:"slots"`
	Used  int    `json:"used"`
}

// DVMJob is a job in a DVM.
type DVMJob struct {
	ID      uint64 `json:"id"`
	State   string `json:"state"` // "running" or "waiting"
	Ranks   int    `json:"ranks"` // 0 while it waits
	Program string `json:"program"`
}

func (d DVM) name() string {
	return cmp.Or(string(d), os.Getenv("SLURM_JOB_ID"), "default")
}

// Start starts the DVM in the background and returns when every daemon is ready.
func (d DVM) Start(where Hosts, launcher string) (DVMStatus, error) {
	hosts, err := where.read()
	if err != nil {
		return DVMStatus{}, err
	}
	hosts, launcher, err = defaultHostsAndLauncher(hosts, launcher)
	if err != nil {
		return DVMStatus{}, err
	}
	self, err := os.Executable()
	if err != nil {
		return DVMStatus{}, err
	}
	conn, theirs, err := wire.Pair()
	if err != nil {
		return DVMStatus{}, err
	}
	defer conn.Close()
	cmd := exec.Command(self, boot.RoleArgument, boot.RoleDVM)
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{theirs}, &syscall.SysProcAttr{Setsid: true}
	err = tuning.StartDaemon(cmd)
	theirs.Close()
	if err != nil {
		return DVMStatus{}, err
	}
	conn.Send(&wire.Message{Body: &wire.Message_Boot{Boot: &wire.Boot{Hosts: wire.Hosts(hosts), Launcher: launcher, Name: d.name()}}})
	m, err := d.receive(conn)
	if err != nil {
		_ = cmd.Wait()
		return DVMStatus{}, err
	}
	return d.parseStatus(m), nil
}

// Run is the function Run on the DVM's daemons. The job waits for free slots.
func (d DVM) Run(job Job) (int, error) {
	var lent []int
	if mayDieWithScript() {
		lent = standardFDs
	}
	conn, err := d.connect(lent)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	submit, err := job.submission()
	if err != nil {
		return 0, err
	}
	submit.SharesHosts = true
	code, err := console.Run(conn, submit)
	if errors.Is(err, console.ErrLost) {
		err = fmt.Errorf("DVM %s ended before the job did, so output may be missing; start it again with gompi dvm start", d.name())
	}
	return code, err
}

// Status asks the DVM about its hosts and jobs.
func (d DVM) Status() (DVMStatus, error) { return d.query(false) }

// Stop ends the DVM and its jobs, and returns when they have gone.
func (d DVM) Stop() error {
	_, err := d.query(true)
	return err
}

func (d DVM) query(stop bool) (DVMStatus, error) {
	m, err := d.ask(stop)
	if err != nil {
		return DVMStatus{}, err
	}
	return d.parseStatus(m), nil
}

func (d DVM) ask(stop bool) (*wire.Message, error) {
	conn, err := d.connect(nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	conn.Send(&wire.Message{Body: &wire.Message_Query{Query: &wire.Query{Stop: stop}}})
	m, err := d.receive(conn)
	if stop && err == nil {
		_, _ = conn.Receive() // the connection closes when the daemons have gone
	}
	return m, err
}

func (d DVM) receive(conn *wire.Conn) (*wire.Message, error) {
	m, err := conn.Receive()
	if errors.Is(err, framed.ErrTooLarge) {
		return nil, fmt.Errorf("cannot talk to DVM %s: %w", d.name(), err)
	}
	if err != nil {
		return nil, fmt.Errorf("DVM %s ended without answering", d.name())
	}
	if failure := m.GetFailure(); failure != nil {
		return nil, errors.New(string(failure.Reason))
	}
	return m, nil
}

func (d DVM) parseStatus(m *wire.Message) DVMStatus {
	status := DVMStatus{Name: d.name(), PID: int(m.GetStatus().GetPid()), Jobs: []DVMJob{}}
	for _, h := range m.GetStatus().GetHosts() {
		host := DVMHost{h.Name, "up", int(h.Slots), int(h.Used)}
		if h.Lost {
			host.State = "lost"
		}
		status.Hosts = append(status.Hosts, host)
	}
	for _, j := range m.GetStatus().GetJobs() {
		job := DVMJob{j.Id, "running", int(j.Size), string(j.Program)}
		if j.Size == 0 {
			job.State = "waiting"
		}
		status.Jobs = append(status.Jobs, job)
	}
	return status
}
