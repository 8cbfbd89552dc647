// Package manual generates what the packages ship beside the programs: man pages and shell completion from the
// command tree, and gompi.conf with its man page from the settings table.
//
// `make extras` runs it. It is not linked into any installed program.
package manual

import (
	"bytes"
	"embed"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"github.com/gompi-hpc/gompi/internal/proto/version"
	"github.com/gompi-hpc/gompi/internal/settings"
)

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{"comment": comment, "roff": roff}).ParseFS(templateFiles, "templates/*"))

// Write puts every generated file in dir.
func Write(dir string, root *cobra.Command) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	err := errors.Join(
		root.GenBashCompletionFileV2(filepath.Join(dir, "gompi.bash"), true),
		root.GenZshCompletionFile(filepath.Join(dir, "gompi.zsh")),
		root.GenFishCompletionFile(filepath.Join(dir, "gompi.fish"), true),
		writeTemplates(dir),
	)
	root.DisableAutoGenTag = true
	protectText(root)
	header := &doc.GenManHeader{Section: "1", Source: "gompi " + version.Release, Manual: "gompi manual"}
	return errors.Join(err, doc.GenManTree(root, header, dir))
}

func writeTemplates(dir string) error {
	data := struct {
		Release, File, FileVariable string
		Settings                    []settings.Setting
	}{version.Release, settings.DefaultFile, settings.FileVariable, settings.Table}
	for _, t := range templates.Templates() {
		if t.Name() == "" {
			continue
		}
		var text bytes.Buffer
		if err := t.Execute(&text, data); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, t.Name()), text.Bytes(), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// protectText stops the man page generator, which reads help as Markdown, from dropping or restyling parts of it.
func protectText(c *cobra.Command) {
	escaper := strings.NewReplacer("<", `\<`, "*", `\*`, "_", `\_`, "[", `\[`)
	var long strings.Builder
	for line := range strings.Lines(c.Long) {
		if strings.HasPrefix(line, "  ") {
			long.WriteString("  " + line) // an indented block keeps its layout
		} else {
			long.WriteString(escaper.Replace(line))
		}
	}
	c.Long = long.String()
	c.Flags().VisitAll(func(f *pflag.Flag) {
		// The generator shows the default where a reader expects the value's name.
		if name, _ := pflag.UnquoteUsage(f); f.DefValue == "" && f.Value.Type() != "string" {
			f.DefValue = name
		}
	})
	for _, sub := range c.Commands() {
		protectText(sub)
	}
}

// comment wraps text into lines that start with "# ".
func comment(text string) string {
	const width = 78
	lines := []string{"#"}
	for word := range strings.FieldsSeq(text) {
		if len(lines[len(lines)-1])+1+len(word) > width {
			lines = append(lines, "#")
		}
		lines[len(lines)-1] += " " + word
	}
	return strings.Join(lines, "\n")
}

var roff = strings.NewReplacer(`\`, `\e`, "-", `\-`, "^", `\(ha`).Replace
