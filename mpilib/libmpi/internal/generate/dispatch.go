package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/mpilib/libmpi/internal/table"
)

// dispatch returns package binding's list of functions. Each entry turns an array of
// integers into the arguments of a method, so the compiler checks the table against the methods.
func dispatch(t *table.Table) *source {
	s := new(source)
	s.line("// %s\n\npackage binding\n", notice)
	s.line("func init() { functions = generated[:] }\n\nvar generated = [...]function{")
	for index, f := range t.Functions {
		if f.Front || f.Cast || f.Answers != "" {
			continue
		}
		comm := slices.IndexFunc(f.Params, func(p table.Param) bool { return p.Kind == "Comm" && p.Suffix == "" })
		s.line("\t%d: {name: %q, commIndex: %d, early: %t, collective: %t,", index, "MPI_"+f.Name, comm, f.Early, f.Collective)
		s.line("\t\tbody: func(c *Call) { %s%s%s },", handlerChoice(f), sectionCheck(f), methodCall(f))
		s.line("\t},")
	}
	s.line("}")
	return s
}

// handlerChoice returns the statement that gives a mistake in any argument to the handler of f's file, window or session.
func handlerChoice(f table.Function) string {
	for i, p := range f.Params {
		if p.Suffix == "" && slices.Contains([]string{"File", "Win", "Session"}, p.Kind) {
			return fmt.Sprintf("c.blame%s(Handle(c.arg(%d))); ", p.Kind, i)
		}
	}
	if f.Section == "Files" && f.Name != "File_create_errhandler" {
		return "c.blameFile(files.null); "
	}
	return ""
}

// sectionCheck leaves out a file's transfers, which tell the other ranks of a mistake, and warn of a lost write.
func sectionCheck(f table.Function) string {
	if !takesDescriptors(f) || f.Section == "Files" {
		return ""
	}
	return "c.checkSections(); "
}

func methodCall(f table.Function) string {
	var args []string
	length := len(f.Params) // where the next string's length is
	for i, p := range f.Params {
		if f.AnyComm && p.Kind == "Comm" && p.Suffix == "" {
			args = append(args, fmt.Sprintf("Handle(c.arg(%d))", i))
		} else if f.Section == "Files" {
			args = append(args, fileArgument(f, p, i, length))
		} else if !p.COnly {
			args = append(args, goArgument(p, i, length))
		}
		if p.IsString() {
			length++
		}
	}
	if f.With != "" {
		args = slices.Insert(args, 0, f.With)
	}
	before := ""
	switch last := len(args) - 1; {
	case f.Nonblocking:
		before = fmt.Sprintf("c.started = %s; ", args[last])
		args = args[:last]
	case f.Persistent:
		before = fmt.Sprintf("c.persist(%s, %s); ", args[last-1], args[last])
		args = args[:last-1]
	}
	return fmt.Sprintf("%sc.%s(%s)", before, methodName(f.Does), strings.Join(args, ", "))
}

// fileArgument is goArgument that leaves a null pointer to a method which must tell the other ranks of it.
func fileArgument(f table.Function, p table.Param, i, length int) string {
	switch {
	case p.Kind == "Status": // MPICH lets a write have a null one
		return fmt.Sprintf("c.statusesArg(%d, %q)", i, p.Name)
	case p.Kind == "Request":
		return fmt.Sprintf("c.handleAt(Address(c.arg(%d)), %d)", i, table.HandleKindIndex(p.Kind))
	case f.Name == "File_set_view" && p.IsString():
		return fmt.Sprintf("c.stringsArg(%d, %d, %q)", i, length, p.Name)
	}
	return goArgument(p, i, length)
}

// methodName returns CommRank for Comm_rank.
func methodName(function string) string {
	name := ""
	for word := range strings.SplitSeq(function, "_") {
		name += strings.ToUpper(word[:1]) + word[1:]
	}
	return name
}

// goArgument returns the expression for argument i, in terms of unmarshal.go in package binding.
func goArgument(p table.Param, i, length int) string {
	width := "4"
	if p.IsWide() || p.Kind == "pointer" {
		width = "8"
	} else if p.Kind == "aint32" {
		width = "c.aint32Width()"
	}
	switch {
	case p.Kind == "buffer" || p.IsCallback():
		return fmt.Sprintf("Address(c.arg(%d))", i)
	case p.Kind == "Status" && p.IsArray():
		return fmt.Sprintf("c.statusesArg(%d, %q)", i, p.Name)
	case p.Kind == "Status":
		return fmt.Sprintf("c.statusArg(%d, %q)", i, p.Name)
	case p.Kind == "string":
		return fmt.Sprintf("c.stringArg(%d, %d, %q)", i, length, p.Name)
	case p.IsRootString():
		return fmt.Sprintf("c.stringsArg(%d, %d, %q)", i, length, p.Name)
	case p.Kind == "text":
		return fmt.Sprintf("c.textArg(%d, %d, %q)", i, length, p.Name)
	case p.IsHandle() && p.IsArray():
		return fmt.Sprintf("c.handleArrayArg(%d, %d, %q)", i, table.HandleKindIndex(p.Kind), p.Name)
	case p.IsHandle() && p.Suffix == "*":
		return fmt.Sprintf("c.handleRefArg(%d, %d, %q)", i, table.HandleKindIndex(p.Kind), p.Name)
	case p.IsArray():
		return fmt.Sprintf("c.arrayArg(%d, %s, %q)", i, width, p.Name)
	case p.Suffix == "*" || p.Kind == "pointer":
		return fmt.Sprintf("c.refArg(%d, %s, %q)", i, width, p.Name)
	case p.Kind == "Comm":
		return fmt.Sprintf("c.commArg(%d)", i)
	case p.IsHandle():
		return fmt.Sprintf("Handle(c.arg(%d))", i)
	case p.Kind == "bool":
		return fmt.Sprintf("c.arg(%d) != 0", i)
	}
	return fmt.Sprintf("c.arg(%d)", i)
}
