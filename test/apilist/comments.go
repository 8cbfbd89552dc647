package apilist

import (
	"context"
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
)

// Undocumented returns the public packages of the module in dir, and their
// exported declarations, that have no doc comment.
func Undocumented(ctx context.Context, dir string) ([]string, error) {
	listed, err := publicPackages(ctx, dir, []string{"./..."})
	if err != nil {
		return nil, err
	}
	var names []string
	for path, p := range listed {
		positions := token.NewFileSet()
		var files []*ast.File
		for _, name := range slices.Concat(p.GoFiles, p.CgoFiles) {
			file, err := parser.ParseFile(positions, filepath.Join(p.Dir, name), nil, parser.ParseComments)
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
		pkg, err := doc.NewFromFiles(positions, files, path)
		if err != nil {
			return nil, err
		}
		names = append(names, undocumentedIn(pkg)...)
	}
	slices.Sort(names)
	return names, nil
}

func undocumentedIn(pkg *doc.Package) (names []string) {
	need := func(name, comment string) {
		if comment == "" {
			names = append(names, pkg.Name+name)
		}
	}
	need("", pkg.Doc)
	funcs, values := pkg.Funcs, slices.Concat(pkg.Consts, pkg.Vars)
	for _, t := range pkg.Types {
		need("."+t.Name, t.Doc)
		for _, method := range t.Methods {
			need("."+t.Name+"."+method.Name, method.Doc)
		}
		funcs, values = append(funcs, t.Funcs...), slices.Concat(values, t.Consts, t.Vars)
	}
	for _, f := range funcs {
		need("."+f.Name, f.Doc)
	}
	for _, group := range values {
		for _, spec := range group.Decl.Specs {
			if v, ok := spec.(*ast.ValueSpec); ok {
				need("."+v.Names[0].Name, group.Doc+v.Doc.Text()+v.Comment.Text())
			}
		}
	}
	return names
}
