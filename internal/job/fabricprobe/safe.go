package fabricprobe

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const siteFile = "openmpi-mca-params.conf"

// ruledOut has the components that Open MPI does not use once the probe is skipped.
var ruledOut = []string{"ucx", "cm", "psm", "psm2", "ofi", "uct", "openib"}

// SafeToSkip reports whether the setting would take effect on this node, and undo no choice in the site's
// parameter files. It knows those of a distribution's Open MPI and of the one on PATH, and needs to find one.
func SafeToSkip(environ []string) bool {
	patterns := []string{"etc/openmpi*/" + siteFile}
	program, err := exec.LookPath("ompi_info")
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err == nil {
		patterns = append(patterns, path.Join(program, "../../etc", siteFile)[1:])
	}
	return safeToSkip(os.DirFS("/"), environ, patterns)
}

func safeToSkip(root fs.FS, environ, patterns []string) bool {
	var files []string
	for _, pattern := range patterns {
		found, _ := fs.Glob(root, pattern) // a malformed one matches nothing
		files = append(files, found...)
	}
	conflicts := func(file string) bool {
		parameters, err := fs.ReadFile(root, file)
		return err != nil || wouldOverride(string(parameters))
	}
	return len(files) > 0 && len(variables(root, environ)) > 0 && !slices.ContainsFunc(files, conflicts)
}

// wouldOverride reports whether a parameter file says more of the transports than to leave out what is ruled out anyway.
func wouldOverride(parameters string) bool {
	for _, match := range regexp.MustCompile(`(?m)^\s*(?:pml|mtl|btl)\s*=(.*)`).FindAllStringSubmatch(parameters, -1) {
		list, excludes := strings.CutPrefix(strings.Trim(match[1], " \t\r\"'"), "^")
		stillUsed := func(component string) bool { return !slices.Contains(ruledOut, strings.TrimSpace(component)) }
		if !excludes || slices.ContainsFunc(strings.Split(list, ","), stillUsed) {
			return true
		}
	}
	return false
}
