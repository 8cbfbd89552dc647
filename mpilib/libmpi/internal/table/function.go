package table

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Function is one of MPI's. functions/00-format.txt explains the marks that most fields come from.
type Function struct {
	Name    string // without MPI_
	Section string
	Params  []Param
	Returns string   // a kind, or empty for an error code
	Does    string   // the function whose implementation it uses: itself, or another
	With    string   // a constant that the method takes first, if several functions share it
	ABIs    []string // empty for all
	Answers string   // the error, without MPI_, that is all it returns

	Early, Front, Cast, COnly     bool
	Collective, AnyComm, Shortcut bool
	Nonblocking, Persistent       bool // it is that form of the function that it Does
	Large                         bool // it is a large-count form
}

// A Param is a parameter. Its Kind is never count, displ or size, but what they stand for.
type Param struct {
	Name, Kind   string
	Suffix       string // stars and brackets
	Const, COnly bool
}

// Variadic is the Kind of C's ellipsis.
const Variadic = "..."

var (
	functionLine = regexp.MustCompile(`^(\w+)\((.*)\)(.*)$`)
	paramText    = regexp.MustCompile(`^(const |c-only )?(\w+)(\**(?:\[\])?) (\w+)$`)

	// widths gives the kinds that are wider in a large-count form.
	widths = map[string]struct{ plain, large string }{
		"count": {"int", "Count"}, "displ": {"int", "Aint"}, "size": {"Aint", "Count"},
	}
	cTypes = map[string]string{
		"bool": "int", "triple": "int", "weight": "int", "string": "const char *", "text": "char *",
		"root_string": "const char *", "word": "char *", "errcode": "int",
		"buffer": "void *", "pointer": "void *", "value": "void *", "value32": "void *", "state": "void *",
		"aint32": "MPI_Aint",
	}
	handleKinds = []string{"Comm", "Datatype", "Errhandler", "File", "Group", "Info", "Message", "Op", "Request", "Session", "Win"}
)

func (t *Table) parseFunctions(text string) error {
	for heading, line := range rows(text) {
		forms, err := parseFunction(heading, line)
		if err != nil {
			return fmt.Errorf("%q: %w", line, err)
		}
		t.Functions = append(t.Functions, forms...)
	}
	return nil
}

// parseFunction returns the function of a line, and its large-count form if it has one.
func parseFunction(section, line string) ([]Function, error) {
	m := functionLine.FindStringSubmatch(line)
	if m == nil {
		return nil, fmt.Errorf("want NAME(PARAMETERS) MARKS")
	}
	f := Function{Name: m[1], Section: section, Does: m[1]}
	for text := range strings.SplitSeq(m[2], ", ") {
		p := paramText.FindStringSubmatch(text)
		switch {
		case p != nil:
			f.Params = append(f.Params, Param{Name: p[4], Kind: p[2], Suffix: p[3], Const: p[1] == "const ", COnly: p[1] == "c-only "})
		case text == Variadic:
			f.Params = append(f.Params, Param{Kind: Variadic, COnly: true})
		case text != "":
			return nil, fmt.Errorf("%q is not a parameter", text)
		}
	}
	marks := strings.Fields(m[3])
	for _, mark := range marks {
		if err := f.mark(mark); err != nil {
			return nil, err
		}
	}
	forms := []Function{f.form(false)}
	if slices.Contains(marks, "large") {
		forms = append(forms, f.form(true))
	}
	return forms, nil
}

func (f *Function) mark(mark string) error {
	switch name, value, _ := strings.Cut(mark, "="); name {
	case "early":
		f.Early = true
	case "front":
		f.Front = true
	case "shortcut":
		f.Shortcut = true
	case "cast":
		f.Cast = true
	case "c-only":
		f.COnly = true
	case "collective":
		f.Collective = true
	case "any-comm":
		f.AnyComm = true
	case "as":
		f.Does = value
	case "with":
		f.With = value
	case "starts":
		f.Does = value
		f.Nonblocking = true
	case "persists":
		f.Does = value
		f.Persistent = true
	case "returns":
		f.Returns = value
	case "answers":
		f.Answers = value
	case "abi":
		f.ABIs = strings.Split(value, ",")
	case "large":
	default:
		return fmt.Errorf("%q is not a mark", mark)
	}
	return nil
}

// form returns f's plain or large-count form.
func (f Function) form(large bool) Function {
	f.Params = slices.Clone(f.Params)
	for i, p := range f.Params {
		width, varies := widths[p.Kind]
		if varies && large {
			f.Params[i].Kind = width.large
		} else if varies {
			f.Params[i].Kind = width.plain
		}
	}
	if large {
		f.Name += "_c"
		f.Large = true
		f.COnly = true
	}
	return f
}

// In reports whether an ABI has f.
func (f Function) In(abi string) bool { return f.ABIs == nil || slices.Contains(f.ABIs, abi) }

// ReturnType returns f's type in C.
func (f Function) ReturnType() string { return cType(cmp.Or(f.Returns, "int")) }

// Prototype returns f's declarator in C, with a prefix such as PMPI_.
func (f Function) Prototype(prefix string) string {
	var params []string
	for _, p := range f.Params {
		params = append(params, p.declaration())
	}
	return fmt.Sprintf("%s %s%s(%s)", f.ReturnType(), prefix, f.Name, cmp.Or(strings.Join(params, ", "), "void"))
}

func cType(kind string) string {
	if kind[0] >= 'A' && kind[0] <= 'Z' {
		return "MPI_" + kind
	}
	return cmp.Or(cTypes[kind], kind)
}

func (p Param) declaration() string {
	if p.Kind == Variadic {
		return Variadic
	}
	text := cType(p.Kind)
	if p.Const {
		text = "const " + text
	}
	if !strings.HasSuffix(text, "*") {
		text += " "
	}
	if p.Kind == "weight" { // gcc warns of MPI_UNWEIGHTED where it sees an array
		return text + "*" + p.Name
	}
	text += strings.TrimSuffix(p.Suffix, "[]") + p.Name
	if p.IsArray() {
		text += "[]"
	}
	if p.Kind == "triple" {
		text += "[3]"
	}
	return text
}

// IsArray reports whether p is an array.
func (p Param) IsArray() bool { return strings.HasSuffix(p.Suffix, "[]") }

// IsHandle reports whether p is a handle, or points to some.
func (p Param) IsHandle() bool { return IsHandleKind(p.Kind) }

// IsHandleKind reports whether MPI's type of that name is a handle.
func IsHandleKind(kind string) bool { return slices.Contains(handleKinds, kind) }

// HandleKindIndex returns the place of a kind of handle in the fronts' lists.
func HandleKindIndex(kind string) int { return slices.Index(handleKinds, kind) }

// IsCallback reports whether p is a function of the program's.
func (p Param) IsCallback() bool { return strings.Contains(p.Kind, "_function") }

// IsString reports whether p is characters, whose length Fortran passes after all parameters.
func (p Param) IsString() bool { return p.Kind == "string" || p.Kind == "text" || p.IsRootString() }

// IsRootString reports whether p is characters that count only at the root.
func (p Param) IsRootString() bool { return p.Kind == "root_string" || p.Kind == "word" }

// IsWide reports whether p's integers have 64 bits in every language.
func (p Param) IsWide() bool { return p.Kind == "Aint" || p.Kind == "Count" || p.Kind == "Offset" }
