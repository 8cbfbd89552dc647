package unwind

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"sort"
	"strings"
)

// Stack is the frames of a thread, innermost first.
type Stack struct {
	Frames []Frame
	// Complete says that the outermost frame was reached.
	Complete bool
}

// Frame is one activation of a function.
type Frame struct {
	// PC is an address in the process, without pointer authentication bits.
	PC uint64
	// Return says that PC is a return address. It is not in the innermost frame, nor in one that a signal interrupted.
	Return bool
	// SP is the stack pointer in this frame, which tells one activation from another.
	SP uint64
	// Object is the mapped file's path as the process sees it, "[vdso]", or "".
	Object string
	// Offset is PC as an address of that file, fit for addr2line. It is 0 if the file cannot be read.
	Offset uint64
	// Function is the raw name of a symbol whose extent covers the frame, or "".
	Function string
}

// instruction returns an address within the frame's current instruction. A return address may be in the next function.
func (f Frame) instruction() uint64 {
	if f.Return {
		return f.PC - 1
	}
	return f.PC
}

// Process is the code that a process had mapped at one moment.
type Process struct {
	files    *Files
	location location
	mappings []mapping
	objects  map[objectKey]*object // nil for a file that cannot be read
}

// location says how to reach a process's files.
type location struct {
	root    string // leads to its root directory
	chroot  string // what the paths of its mappings have before that directory
	exe     string // leads to its program, even if that is deleted
	program string // the path of the program's mapping
}

// Process reads /proc/PID/maps now. Files are opened when needed, through /proc/PID/root, and only if they are the
// mapped ones. A program that was deleted or replaced can still be read; such a library only if it is in the cache.
func (f *Files) Process(pid int) (*Process, error) {
	dir := fmt.Sprintf("/proc/%d/", pid)
	mappings, err := readMaps(dir+"maps", executable)
	if err != nil {
		return nil, err
	}
	root, err := os.Readlink(dir + "root")
	if err != nil {
		return nil, err
	}
	program, err := os.Readlink(dir + "exe")
	if err != nil {
		return nil, err
	}
	return f.newProcess(mappings, location{
		root:    dir + "root",
		chroot:  strings.TrimSuffix(root, "/"),
		exe:     dir + "exe",
		program: strings.TrimSuffix(program, deletedSuffix),
	}), nil
}

func (f *Files) newProcess(mappings []mapping, l location) *Process {
	return &Process{files: f, location: l, mappings: mappings, objects: map[objectKey]*object{}}
}

// Unwind returns the frames of a sample, with their functions but no lines.
func (p *Process) Unwind(s Sample) (stack Stack) {
	defer ignorePanic()
	stack = p.walk(s)
	p.nameFrames(stack.Frames)
	return stack
}

// nameFrames fills in the functions, with at most one pass over the symbols of each object.
func (p *Process) nameFrames(frames []Frame) {
	addresses := map[*object][]uint64{}
	for _, f := range frames {
		o, address := p.locate(f.instruction())
		if o != nil {
			addresses[o] = append(addresses[o], address)
		}
	}
	for o, wanted := range addresses {
		o.findNames(wanted)
	}
	for i, f := range frames {
		names := p.Names(f)
		if len(names) > 0 {
			frames[i].Function = names[0]
		}
	}
}

// Names returns every symbol name that covers the frame, the plainest first.
func (p *Process) Names(f Frame) []string {
	defer ignorePanic()
	o, address := p.locate(f.instruction())
	if o == nil {
		return nil
	}
	o.findNames([]uint64{address})
	return slices.Clone(o.names[address])
}

// Source returns the file and line of the frame, or "" and 0. For a return address they are those of the call, and in
// inlined code those of the innermost function.
func (p *Process) Source(f Frame) (file string, line int) {
	defer ignorePanic()
	o, address := p.locate(f.instruction())
	if o == nil {
		return "", 0
	}
	if o.debug == nil {
		path := p.location.inside(p.mappingAt(f.instruction()).path)
		o.debug = &debugInfo{image: findDebugImage(o.image, p.location.root, path)}
		o.charge(o.debug.headerBytes())
	}
	found := o.placeAt(address)
	return found.file, found.line
}

// Objects lists the mapped ELF files that have code and can be read, the program first.
func (p *Process) Objects() (paths []string) {
	defer ignorePanic()
	for _, m := range p.mappings {
		path := p.location.inside(m.path)
		if m.path == vdsoPath || slices.Contains(paths, path) || p.open(m) == nil {
			continue
		}
		if m.path == p.location.program {
			paths = slices.Insert(paths, 0, path)
		} else {
			paths = append(paths, path)
		}
	}
	return paths
}

// A Selection chooses symbols. What it has chosen of a file is kept for all processes.
type Selection struct{ keep func(name string) bool }

// Select chooses the symbols for which keep is true.
func Select(keep func(name string) bool) *Selection { return &Selection{keep} }

// Imports lists, in sorted order, the chosen among an object's undefined dynamic symbols.
func (p *Process) Imports(object string, chosen *Selection) []string {
	defer ignorePanic()
	o, _ := p.objectNamed(object)
	if o == nil {
		return nil
	}
	names, known := o.imported[chosen]
	if !known {
		names = o.imports(chosen.keep)
		o.imported[chosen] = names
		o.chargeNames(slices.Values(names))
	}
	return slices.Clone(names)
}

// Exports returns the addresses in the process of the chosen functions that an object defines.
func (p *Process) Exports(object string, chosen *Selection) map[string]uint64 {
	defer ignorePanic()
	o, mappings := p.objectNamed(object)
	if o == nil {
		return nil
	}
	exports := map[string]uint64{}
	if o.exported[chosen] == nil {
		o.exported[chosen] = o.functions(chosen.keep)
		o.chargeNames(maps.Keys(o.exported[chosen]))
	}
	for name, address := range o.exported[chosen] {
		offset, remaining := o.fileOffset(address)
		i := slices.IndexFunc(mappings, func(m mapping) bool { return offset-m.offset < m.end-m.start })
		if remaining > 0 && i >= 0 {
			exports[name] = mappings[i].start + offset - mappings[i].offset
		}
	}
	return exports
}

// objectNamed returns the first readable object with a path, and its mappings.
func (p *Process) objectNamed(path string) (*object, []mapping) {
	for _, m := range p.mappings {
		if p.location.inside(m.path) != path {
			continue
		}
		o := p.open(m)
		if o != nil {
			differs := func(other mapping) bool { return other.id != m.id || other.path != m.path }
			return o, slices.DeleteFunc(slices.Clone(p.mappings), differs)
		}
	}
	return nil, nil
}

// mappingAt returns the executable mapping that holds an address, or nil.
func (p *Process) mappingAt(pc uint64) *mapping {
	i := sort.Search(len(p.mappings), func(i int) bool { return p.mappings[i].end > pc })
	if i == len(p.mappings) || p.mappings[i].start > pc {
		return nil
	}
	return &p.mappings[i]
}

// locate returns the object that holds an address of the process, or nil, and the address in that object.
func (p *Process) locate(pc uint64) (*object, uint64) {
	m := p.mappingAt(pc)
	if m == nil {
		return nil, 0
	}
	o := p.open(*m)
	if o == nil {
		return nil, 0
	}
	address, ok := o.codeAddress(pc - m.start + m.offset)
	if !ok {
		return nil, 0
	}
	return o, address
}

// open returns the object of a mapping, or nil.
func (p *Process) open(m mapping) *object {
	if m.path == "" {
		return nil
	}
	p.files.trim()
	key := objectKey{id: m.id, path: m.path}
	o, tried := p.objects[key]
	if !tried || o != nil && o.closed {
		o = p.files.open(m, p.location.candidates(m.path))
		p.objects[key] = o
	}
	return o
}

// inside turns the path of a mapping, which the kernel writes as its reader would, into the process's own.
func (l location) inside(path string) string {
	if strings.HasPrefix(path, l.chroot+"/") {
		return path[len(l.chroot):]
	}
	return path
}

// candidates lists where the file of a mapping may be.
func (l location) candidates(path string) []string {
	paths := []string{l.root + l.inside(path)}
	if path == l.program {
		paths = append(paths, l.exe)
	}
	if l.chroot != "" {
		paths = append(paths, path) // mapped before the chroot
	}
	return paths
}
