package unwind

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

func needRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		testcluster.Missing(t, "needs root")
	}
}

func move(t *testing.T, from, to string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(to), 0o755))
	check(t, os.Rename(from, to))
}

func TestReplacedProgramIsReadThroughProc(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "odd name\n")
	move(t, compile(t, "gcc -g", "wait.c"), program)
	pid := start(t, exec.Command(program, "read"))
	s := sleeper(t, pid)
	move(t, compile(t, "gcc -g", "steps.c"), program)
	p := must(newFiles(t).Process(pid))
	expectFrames(t, p, s, program, waitFrames("read"))
	if p.Objects()[0] != program {
		t.Errorf("the objects are %q", p.Objects())
	}
}

func TestReplacedLibraryGivesNoNames(t *testing.T) {
	for name, replace := range map[string]func(t *testing.T, path string){
		"by nothing": func(*testing.T, string) {},
		"by a FIFO":  func(t *testing.T, path string) { check(t, unix.Mkfifo(path, 0o600)) },
		"by another": func(t *testing.T, path string) {
			move(t, compile(t, "gcc -g -shared -fPIC -DNAME=other", "library.c"), path)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			library := compile(t, "gcc -g -shared -fPIC -DNAME=first", "library.c")
			pid := start(t, exec.Command(compile(t, "gcc -DNAME=first", "caller.c", library)))
			s := sleeper(t, pid)
			files := newFiles(t)
			want := []string{at("first", "library.c", "library")}
			expectFrames(t, must(files.Process(pid)), s, library, want)

			early := must(newFiles(t).Process(pid))
			check(t, os.Remove(library))
			replace(t, library)
			for _, p := range []*Process{early, must(newFiles(t).Process(pid))} {
				stack := p.Unwind(s)
				last := stack.Frames[len(stack.Frames)-1]
				if stack.Complete || last.Object != library || last.Function != "" || len(framesIn(p, stack, library)) != 0 {
					t.Errorf("got %+v", stack)
				}
			}
			expectFrames(t, must(files.Process(pid)), s, library, want)
		})
	}
}

func TestFileRewrittenInPlaceIsReadAgain(t *testing.T) {
	t.Parallel()
	library := compile(t, "gcc -g -shared -fPIC -DNAME=first", "library.c")
	files := newFiles(t)
	for _, name := range []string{"first", "second"} {
		t.Run(name, func(t *testing.T) {
			run(t, "cp", compile(t, "gcc -g -shared -fPIC -DNAME="+name, "library.c"), library)
			pid := start(t, exec.Command(compile(t, "gcc -DNAME="+name, "caller.c", library)))
			s := sleeper(t, pid)
			expectFrames(t, must(files.Process(pid)), s, library, []string{at(name, "library.c", "library")})
		})
	}
}

func TestProcessOutlivesTheCache(t *testing.T) {
	t.Parallel()
	program := compile(t, "gcc -g", "wait.c")
	p, s := waiting(t, exec.Command(program, "read"))
	expectFrames(t, p, s, program, waitFrames("read"))
	p.files.cacheBytes += maxCacheBytes
	expectFrames(t, p, s, program, waitFrames("read"))
	if p.files.cacheBytes > maxCacheBytes {
		t.Errorf("the cache has %d bytes", p.files.cacheBytes)
	}
}

func TestChrootWithDebugFileByBuildID(t *testing.T) {
	t.Parallel()
	needRoot(t)
	root := t.TempDir()
	program := compile(t, "gcc -g -static -Wl,--build-id=0xabcdef01", "wait.c")
	run(t, "objcopy", "--only-keep-debug", "--compress-debug-sections", program, program+".debug")
	run(t, "strip", "-g", program)
	move(t, program, root+"/bin/wait")
	move(t, program+".debug", root+"/usr/lib/debug/.build-id/ab/cdef01.debug")
	cmd := exec.Command("/bin/wait", "read")
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: root}
	p, s := waiting(t, cmd)
	p.location.exe = "" // which would hide a wrong path
	expectFrames(t, p, s, "/bin/wait", waitFrames("read"))
}

// The layers are on different file systems, for which stat and maps give different devices.
func TestOverlayInAMountNamespace(t *testing.T) {
	t.Parallel()
	needRoot(t)
	lower, scratch, merged := t.TempDir(), t.TempDir(), t.TempDir()
	move(t, compile(t, "gcc -g -shared -fPIC -DNAME=inside -Wl,-soname,lib.so", "library.c"), lower+"/lib.so")
	move(t, compile(t, "gcc -g -shared -fPIC -DNAME=outside", "library.c"), merged+"/lib.so")
	program := compile(t, "gcc -DNAME=inside", "caller.c", lower+"/lib.so", "-Wl,-rpath,"+merged)
	const script = `mount -t tmpfs none "$2" && mkdir "$2/upper" "$2/work" &&
		mount -t overlay -o "lowerdir=$1,upperdir=$2/upper,workdir=$2/work" none "$3" && exec "$4"`
	probe := exec.Command("unshare", "-m", "sh", "-c", script, "sh", lower, scratch, merged, "true")
	out, err := probe.CombinedOutput()
	if err != nil {
		t.Skipf("this kernel mounts no overlay: %s", out)
	}
	p, s := waiting(t, exec.Command("unshare", "-m", "sh", "-c", script, "sh", lower, scratch, merged, program))
	expectFrames(t, p, s, merged+"/lib.so", []string{at("inside", "library.c", "library")})
}

func TestProcessThatIsGone(t *testing.T) {
	cmd := exec.Command("true")
	check(t, cmd.Run())
	_, err := newFiles(t).Process(cmd.Process.Pid)
	if !os.IsNotExist(err) {
		t.Errorf("got %v", err)
	}
}

func TestFormsOfDebugInformation(t *testing.T) {
	link := func(t *testing.T, program string) {
		debug := filepath.Dir(program) + "/.debug/wait.debug"
		run(t, "objcopy", "--only-keep-debug", program, program+".debug")
		move(t, program+".debug", debug)
		run(t, "objcopy", "--strip-debug", "--add-gnu-debuglink="+debug, program)
	}
	objcopy := func(flag string) func(*testing.T, string) {
		return func(t *testing.T, program string) { run(t, "objcopy", flag, program) }
	}
	for i, c := range []struct {
		flags  string
		change func(t *testing.T, program string)
	}{
		{"-gdwarf-2", nil},
		{"-gdwarf-3", nil},
		{"-gdwarf-4", nil},
		{"-gdwarf-5 -gdwarf64", nil},
		{"-g1", nil},
		{"-g3 -flto", nil},
		{"-gdwarf-4 -gsplit-dwarf", nil},
		{"-gdwarf-5 -gsplit-dwarf", nil},
		{"-g -ffunction-sections -Wl,--gc-sections", nil},
		{"-g -gz=zlib", nil},
		{"-g -gz=zlib-gnu", nil},
		{"-g", objcopy("--compress-debug-sections=zstd")},
		{"-g", objcopy("--remove-section=.debug_aranges")},
		{"-g -Wl,--build-id", link},
		{"-g -Wl,--build-id=none", link},
	} {
		t.Run(fmt.Sprint(i, c.flags), func(t *testing.T) {
			t.Parallel()
			program := compile(t, "gcc -O1 "+c.flags, "wait.c", "-DNAME=first", "testdata/library.c")
			if c.change != nil {
				c.change(t, program)
			}
			p, s := waiting(t, exec.Command(program, "inlined"))
			expectFrames(t, p, s, program, waitFrames("inlined"))
		})
	}
}

func TestDebugFileOfAnotherBuildIsIgnored(t *testing.T) {
	for _, id := range []string{"sha1", "none"} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			program := compile(t, "gcc -g -Wl,--build-id="+id, "wait.c")
			run(t, "objcopy", "--only-keep-debug", program, program+".debug")
			run(t, "objcopy", "--strip-debug", "--add-gnu-debuglink="+program+".debug", program)
			move(t, compile(t, "gcc -g -fstack-protector-all -Wl,--build-id="+id, "wait.c"), program+".debug")
			p, s := waiting(t, exec.Command(program, "read"))
			stack := expectFrames(t, p, s, program, nil)
			if !slices.ContainsFunc(stack.Frames, func(f Frame) bool { return f.Function == "in_read" }) {
				t.Errorf("got %+v", stack)
			}
		})
	}
}
