//go:build cgo

package binding

import (
	"os"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
)

const errSpawn errorClass = "MPI_ERR_SPAWN"

// CommSpawn is MPI_Comm_spawn.
func (c *Call) CommSpawn(command, argv Strings, count int, hints Handle, root int, comm *Comm, handle Ref, codes Array) {
	c.spawn(root, comm, handle, codes, func() []ess.App {
		return []ess.App{newApp(command.one(), argv.list(1), count, hints)}
	})
}

// CommSpawnMultiple is MPI_Comm_spawn_multiple.
func (c *Call) CommSpawnMultiple(n int, commands, argvs Strings, counts, hints Array, root int, comm *Comm, handle Ref, codes Array) {
	c.spawn(root, comm, handle, codes, func() (apps []ess.App) {
		if n < 1 {
			raise(errArg, "count is %d; it must be at least 1", n)
		}
		for i, count := range counts.read(n) {
			apps = append(apps, newApp(commands.entry(i).one(), argvs.row(i, n), count, hints.at(i).handle()))
		}
		return apps
	})
}

func newApp(command string, args []string, count int, hints Handle) ess.App {
	if command == "" {
		raise(errArg, "the command is empty")
	}
	if count < 1 {
		raise(errArg, "maxprocs is %d; it must be at least 1", count)
	}
	keys := map[string]string{}
	if hints != infos.null {
		for _, entry := range infos.get(hints).entries {
			keys[entry.key] = entry.value
		}
	}
	return ess.App{Command: command, Args: args, Count: count, Env: substitution(), Info: keys}
}

// substitution returns the variables that put a spawned program on this library, if gompi exec has put this one there.
func substitution() []string {
	list := os.Getenv(execargs.SubstitutionVariable)
	if list == "" {
		return nil
	}
	return append(strings.Split(list, "\n"), execargs.SubstitutionVariable+"="+list)
}

// spawn starts the processes that the root's arguments describe, or none. Only the info key soft leaves some out.
func (c *Call) spawn(root int, comm *Comm, handle Ref, codes Array, describe func() []ess.App) {
	var apps, asked []ess.App
	leader := comm.leader(errRoot, "root", root, func() {
		apps = describe()
		setCodes(codes, 0, sizeOfJob(apps), errSpawn.code())
		asked = slices.Clone(apps)
	})
	children := c.join(handle, errSpawn, func() (*core.Intercomm, error) { return comm.core.Spawn(forever, leader, apps, "") })
	if comm.core.Rank() != root {
		setCodes(codes, 0, children.core.RemoteSize(), 0)
		return
	}
	first := 0
	for i, app := range apps {
		setCodes(codes, first, app.Count, 0)
		first += asked[i].Count
	}
	_, remote := children.core.Groups()
	session.Outlast(remote) // Slurm ends a step with its own last task
}

// setCodes sets count of the error codes, unless they are MPI_ERRCODES_IGNORE.
func setCodes(codes Array, first, count, code int) {
	for i := 0; i < count && codes.first.at != 0; i++ {
		codes.at(first + i).set(code)
	}
}

func sizeOfJob(apps []ess.App) (size int) {
	for _, app := range apps {
		size += app.Count
	}
	if size > core.MaxGroupSize {
		raise(errArg, "maxprocs comes to %d, but a job has at most %d ranks", size, core.MaxGroupSize)
	}
	return size
}

// parent is the intercommunicator to the group that spawned this job, once the program has asked for it.
var parent *Comm

// CommGetParent is MPI_Comm_get_parent.
func (c *Call) CommGetParent(handle Ref) {
	handle.setHandle(comms.null)
	if parent == nil {
		parent = linkToParents()
	}
	if parent != nil && !parent.freed {
		handle.setHandle(parent.handle)
	}
}

func linkToParents() *Comm {
	link, err := session.Parent()
	if err != nil {
		raise(errOther, "%v", err)
	}
	if link == nil {
		return nil
	}
	comm := &Comm{core: link.Across(), name: "MPI_COMM_PARENT"}
	comm.errhandler = errorsAreFatal
	comm.handle = comms.add(comm)
	return comm
}

// CommDisconnect is MPI_Comm_disconnect.
func (c *Call) CommDisconnect(handle Ref) {
	c.comm = comms.find(handle.handle())
	comm := comms.toFree(handle)
	comm.attributes.deleteAll(comm.handle) // a callback may still communicate
	c.awaitDetached(func(r *request) bool { return r.comm == comm })
	c.Barrier(comm)
	c.CommFree(handle)
}

// predefineJobAttributes sets those that the launcher knows.
func predefineJobAttributes() {
	app, universe := session.AppAndUniverse()
	for name, value := range map[string]int{"MPI_APPNUM": app, "MPI_UNIVERSE_SIZE": universe} {
		predefinedAttributes[constant(name)] = attribute{}
		if value != ess.Unknown {
			setPredefinedAttribute(name, value)
		}
	}
}
