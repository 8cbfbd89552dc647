// Package apilist lists the exported names of a module's public packages, one
// feature to a line, so that a test can compare them with a checked-in listing.
//
// A line holds what a caller can depend on and nothing else: parameter names
// and unexported fields are left out. It does not notice changes of behaviour.
package apilist

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// List returns the sorted features of the packages that match patterns in the
// module in dir, except commands and internal packages.
func List(ctx context.Context, dir string, patterns ...string) ([]string, error) {
	listed, err := publicPackages(ctx, dir, patterns)
	if err != nil {
		return nil, err
	}
	public := slices.Collect(maps.Keys(listed))
	compiled, err := goList(ctx, dir, append([]string{"-export", "-deps"}, public...)...)
	if err != nil {
		return nil, err
	}
	loader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(compiled[path].Export)
	})
	var lines []string
	for _, path := range public {
		pkg, err := loader.Import(path)
		if err != nil {
			return nil, err
		}
		for _, feature := range features(pkg) {
			lines = append(lines, strings.TrimPrefix(path, listed[path].Module.Path+"/")+": "+feature)
		}
	}
	slices.Sort(lines)
	return lines, nil
}

// Compare returns the recorded lines that are gone, and the current lines that
// are not recorded. A changed feature is one of each.
func Compare(recorded, current []string) (broken, added []string) {
	without := func(all, some []string) []string {
		return slices.DeleteFunc(slices.Clone(all), func(line string) bool { return slices.Contains(some, line) })
	}
	return without(recorded, current), without(current, recorded)
}

type listedPackage struct {
	ImportPath, Name, Dir, Export string
	GoFiles, CgoFiles             []string
	Module                        struct{ Path string }
}

func publicPackages(ctx context.Context, dir string, patterns []string) (map[string]listedPackage, error) {
	listed, err := goList(ctx, dir, patterns...)
	maps.DeleteFunc(listed, func(path string, p listedPackage) bool {
		return p.Name == "main" || len(p.GoFiles)+len(p.CgoFiles) == 0 || strings.Contains(path+"/", "/internal/")
	})
	// go test caches a result until something changes that this process has read.
	for _, p := range listed {
		if _, err := os.ReadDir(p.Dir); err != nil {
			return nil, err
		}
	}
	return listed, err
}

func goList(ctx context.Context, dir string, args ...string) (map[string]listedPackage, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", append([]string{"list", "-trimpath", "-json=ImportPath,Name,Dir,Export,GoFiles,CgoFiles,Module"}, args...)...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w: %s", err, &stderr)
	}
	packages := map[string]listedPackage{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p listedPackage
		if err := decoder.Decode(&p); err != nil {
			return nil, fmt.Errorf("go list: %w", err)
		}
		packages[p.ImportPath] = p
	}
	return packages, nil
}

func features(pkg *types.Package) []string {
	p := printer{pkg}
	var lines []string
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			lines = append(lines, fmt.Sprintf("const %s %s = %s", name, p.typ(object.Type()), object.Val().ExactString()))
		case *types.Var:
			lines = append(lines, fmt.Sprintf("var %s %s", name, p.typ(object.Type())))
		case *types.Func:
			lines = append(lines, "func "+name+p.typeParams(object.Signature().TypeParams())+p.signature(object.Signature()))
		case *types.TypeName:
			lines = append(lines, p.typeFeatures(object)...)
		}
	}
	return lines
}

// A printer spells types as the package itself would.
type printer struct{ pkg *types.Package }

func (p printer) typeFeatures(object *types.TypeName) []string {
	head := "type " + object.Name()
	var lines []string
	switch t := object.Type().(type) {
	case *types.Alias:
		lines = append(lines, head+p.typeParams(t.TypeParams())+" = "+p.typ(t.Rhs()))
	case *types.Named:
		head += p.typeParams(t.TypeParams())
	}

	switch t := object.Type().Underlying().(type) {
	case *types.Struct:
		lines = append(lines, head+" struct")
		if types.Comparable(t) {
			lines = append(lines, head+" is comparable")
		}
		for field := range t.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("field %s.%s %s", object.Name(), field.Name(), p.typ(field.Type())))
			}
		}
	case *types.Interface:
		// One line for the whole, because a new method breaks implementations.
		return append(lines, head+" "+p.typ(t))
	default:
		lines = append(lines, head+" "+p.typ(t))
	}

	onValue := types.NewMethodSet(object.Type())
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if !method.Obj().Exported() {
			continue
		}
		receiver, name := object.Name(), method.Obj().Name()
		if onValue.Lookup(p.pkg, name) == nil {
			receiver = "*" + receiver
		}
		lines = append(lines, fmt.Sprintf("method (%s) %s%s", receiver, name, p.typ(method.Type())[len("func"):]))
	}
	return lines
}

func (p printer) typeParams(params *types.TypeParamList) string {
	if params.Len() == 0 {
		return ""
	}
	var list []string
	for param := range params.TypeParams() {
		list = append(list, param.Obj().Name()+" "+p.typ(param.Constraint()))
	}
	return "[" + strings.Join(list, ", ") + "]"
}

func (p printer) signature(s *types.Signature) string {
	params, results := p.tuple(s.Params()), p.tuple(s.Results())
	if last := len(params) - 1; s.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	text := "(" + strings.Join(params, ", ") + ")"
	switch len(results) {
	case 0:
		return text
	case 1:
		return text + " " + results[0]
	}
	return text + " (" + strings.Join(results, ", ") + ")"
}

func (p printer) tuple(t *types.Tuple) []string {
	var list []string
	for v := range t.Variables() {
		list = append(list, p.typ(v.Type()))
	}
	return list
}

func (p printer) typ(t types.Type) string {
	if s, ok := t.(*types.Signature); ok {
		return "func" + p.signature(s)
	}
	return types.TypeString(t, func(other *types.Package) string {
		if other == p.pkg {
			return ""
		}
		return other.Name()
	})
}
