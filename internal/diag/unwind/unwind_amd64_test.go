package unwind

import (
	"encoding/binary"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestSleepingC(t *testing.T) {
	for _, flags := range []string{
		"-O0", "-O2", "-O2 -fno-omit-frame-pointer", "-O0 -fstack-clash-protection -fcf-protection -no-pie", "-O2 -static",
		"-O2 -fuse-ld=gold", "-O2 -fuse-ld=lld", "-O0 -Wl,-z,noseparate-code", "-O2 -Wl,--no-eh-frame-hdr -static-pie",
	} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			program := compile(t, "gcc -g "+flags, "wait.c")
			ways := map[string][]string{
				"thread": {at("in_sleep", "wait.c", "sleep"), at("thread_main", "wait.c", "thread")},
				"last": {
					at("forever", "wait.c", "forever"), at("ends_in_call", "wait.c", "last"),
					at("run", "wait.c", "run-last"), at("main", "wait.c", "main"),
				},
				"signal": {
					at("in_sleep", "wait.c", "sleep"), at("handler", "wait.c", "handler"), at("fault", "wait.c", "fault"),
					at("run", "wait.c", "run-signal"), at("main", "wait.c", "main"),
				},
			}
			for _, way := range simpleWays {
				ways[way] = waitFrames(way)
			}
			for way, want := range ways {
				t.Run(way, func(t *testing.T) {
					p, s := waiting(t, exec.Command(program, way))
					expectFrames(t, p, s, program, want)
				})
			}
		})
	}
}

func TestSleepingCxxAndFortran(t *testing.T) {
	for _, level := range []string{"-O0", "-O2"} {
		t.Run("g++ "+level, func(t *testing.T) {
			t.Parallel()
			program := compile(t, "g++ -g "+level, "wait.cc")
			p, s := waiting(t, exec.Command(program))
			expectFrames(t, p, s, program, []string{at("physics::Solver<double>::step", "wait.cc", "step"), at("main", "wait.cc", "main")})
		})
		t.Run("gfortran "+level, func(t *testing.T) {
			t.Parallel()
			program := compile(t, "gfortran -g -fno-inline "+level, "wait.f90", "-J", t.TempDir())
			p, s := waiting(t, exec.Command(program))
			stack := p.Unwind(s)
			got := framesIn(p, stack, program)
			want := []string{at("layout::exchange", "wait.f90", "exchange"), at("main program", "wait.f90", "model")}
			if !stack.Complete || len(got) != 3 || !slices.Equal(got[:2], want) {
				t.Errorf("got %q, want %q and main, in %+v", got, want, stack)
			}
		})
	}
}

func TestStrippedProgramGivesOffsetsForAddr2line(t *testing.T) {
	for _, flags := range []string{"-O0", "-O2", "-O2 -no-pie", "-O2 -fuse-ld=lld"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			program := compile(t, "gcc -g "+flags, "wait.c")
			stripped := program + ".stripped"
			run(t, "strip", "-o", stripped, program)
			p, s := waiting(t, exec.Command(stripped, "read"))
			stack := p.Unwind(s)
			if !stack.Complete || stack.Frames[0].Function != "read" {
				t.Fatalf("got %+v", stack)
			}
			for i, want := range waitFrames("read") {
				f := stack.Frames[1+i]
				file, line := p.Source(f)
				if f.Object != stripped || f.Function != "" || file != "" || line != 0 {
					t.Errorf("got %+v at %s:%d", f, file, line)
				}
				got := strings.Fields(run(t, "addr2line", "-fe", program, fmt.Sprintf("%#x", f.Offset-1)))
				if got[0]+" "+got[1] != want {
					t.Errorf("addr2line gives %q, want %q", got, want)
				}
			}
		})
	}
}

// The return addresses of the calls seen so far are the oracle.
func TestEveryInstruction(t *testing.T) {
	for _, flags := range []string{
		"-O0", "-O2", "-O2 -fno-omit-frame-pointer", "-O0 -fstack-clash-protection", "-O2 -static", "-O2 -fuse-ld=lld",
		"-O2 -Wl,--no-ld-generated-unwind-info", "-O2 -fcf-protection -Wl,-z,ibtplt,--no-ld-generated-unwind-info",
	} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			pid := start(t, exec.Command(compile(t, "gcc -Wl,-z,lazy "+flags, "steps.c")))
			must(unix.Wait4(pid, nil, unix.WUNTRACED, nil))
			trace(t, pid)
			p := must(newFiles(t).Process(pid))
			previous := stopped(t, pid)
			callers := p.Unwind(previous).Frames[1:]
			var steps, recovered, inVDSO int
			for singleStep(t, pid) {
				s := stopped(t, pid)
				callers = followCalls(callers, previous, s)
				previous = s
				stack := p.Unwind(s)
				if !stack.Complete || !slices.EqualFunc(stack.Frames[1:], callers, sameActivation) {
					t.Fatalf("got %+v\nwant callers %+v", stack, callers)
				}
				partial := p.Unwind(asleep(s))
				if len(partial.Frames) > len(stack.Frames) || !slices.Equal(partial.Frames, stack.Frames[:len(partial.Frames)]) {
					t.Fatalf("without registers got %+v\nwant the start of %+v", partial, stack)
				}
				steps++
				if partial.Complete {
					recovered++
				}
				if stack.Frames[0].Object == "[vdso]" {
					inVDSO++
				}
			}
			t.Logf("%d instructions, %d complete without registers, %d in the vDSO", steps, recovered, inVDSO)
			if inVDSO == 0 || recovered < steps/2 {
				t.Error("too few")
			}
		})
	}
}

func singleStep(t testing.TB, pid int) (alive bool) {
	var status unix.WaitStatus
	check(t, unix.PtraceSingleStep(pid))
	must(unix.Wait4(pid, &status, unix.WALL, nil))
	return status.Stopped()
}

// followCalls updates the callers after one instruction.
func followCalls(callers []Frame, before, after Sample) []Frame {
	sp := after.Registers[AMD64.StackPointer()]
	top := binary.LittleEndian.Uint64(after.Stack)
	if sp == before.Registers[AMD64.StackPointer()]-8 && top-before.PC <= 8 && top != after.PC {
		return slices.Insert(callers, 0, Frame{PC: top, SP: sp + 8})
	}
	return slices.DeleteFunc(callers, func(f Frame) bool { return f.SP <= sp })
}

func sameActivation(a, b Frame) bool {
	return a.PC == b.PC && a.SP == b.SP
}

func TestShortAndDeepStacksAreIncomplete(t *testing.T) {
	t.Parallel()
	program := compile(t, "gcc -O0", "wait.c")
	p, s := waiting(t, exec.Command(program, "deep"))
	stack := p.Unwind(s)
	if stack.Complete || len(stack.Frames) != maxFrames {
		t.Errorf("got %d frames, complete: %t", len(stack.Frames), stack.Complete)
	}

	for _, way := range []string{"stale", "alloca"} {
		p, s = waiting(t, exec.Command(program, way))
		whole := p.Unwind(s).Frames
		needed := int(whole[len(whole)-1].SP - whole[0].SP)
		for length := 0; length < needed; length += 4 {
			s.Stack = s.Stack[:length]
			stack = p.Unwind(s)
			if stack.Complete || !slices.Equal(stack.Frames, whole[:len(stack.Frames)]) {
				t.Fatalf("%s, %d bytes: got %+v\nwant the start of %+v", way, length, stack, whole)
			}
		}
	}
}

func TestSymbols(t *testing.T) {
	t.Parallel()
	program := compile(t, "gcc -O2", "wait.c")
	p, s := waiting(t, exec.Command(program, "sleep"))
	frames := p.Unwind(s).Frames
	i := slices.IndexFunc(frames, func(f Frame) bool { return f.Object == program })
	expect := func(what string, got []string, want ...string) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Errorf("%s are %q, want %q", what, got, want)
		}
	}
	expect("the names", p.Names(frames[i]), "in_sleep", "weak_alias", "_strong_alias")
	expect("the names of nothing", p.Names(Frame{PC: 1}))
	expect("the imports", p.Imports(program, Select(func(name string) bool { return strings.HasPrefix(name, "p") })), "pipe", "pthread_create", "pthread_join")

	objects := p.Objects()
	libc := frames[0].Object
	if len(objects) != 3 || objects[0] != program || !slices.Contains(objects, libc) {
		t.Errorf("the objects are %q", objects)
	}
	for object, function := range map[string]string{program: "in_read", libc: "sleep"} {
		exports := p.Exports(object, Select(func(name string) bool { return name == function || name == "sink" }))
		if len(exports) != 1 || !slices.Contains(p.Names(Frame{PC: exports[function]}), function) {
			t.Errorf("the exports of %s are %x", object, exports)
		}
		if slices.Contains(p.Names(Frame{PC: exports[function] - 1}), function) {
			t.Errorf("%s starts before %#x", function, exports[function])
		}
	}
}

func TestCallee(t *testing.T) {
	for _, flags := range []string{"-O2", "-O2 -fno-plt", "-O2 -fcf-protection -Wl,-z,ibtplt -no-pie", "-O2 -fuse-ld=lld"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			program := compile(t, "gcc -g "+flags, "wait.c")
			p, s := waiting(t, exec.Command(program, "read"))
			expectCallee(t, p, s, program, "read")
		})
	}
}
