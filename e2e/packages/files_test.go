//go:build e2e

package packages

import (
	"regexp"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/internal/testcluster"
	"github.com/gompi-hpc/gompi/internal/version"
)

func TestOnlyThePluginRPMIsPinnedToSlurm(t *testing.T) {
	t.Parallel()
	plugin, main := one(t, rpms(t), pluginRPM), one(t, rpms(t), mainRPM)
	contains(t, run(t, `rpm -qp --requires "$1"`, plugin), "slurm = "+slurmVersion(t)+"\n", "gompi >= "+version.Release+"\n")
	contains(t, plugin, ".slurm"+slurmVersion(t))
	if requires := run(t, `rpm -qp --requires "$1"`, main); strings.Contains(requires, "slurm") {
		t.Errorf("the main package requires:\n%s", requires)
	}
	contains(t, run(t, `rpm -qp --qf '[%{FILEFLAGS:fflags} %{FILENAMES}\n]' "$1"`, main), "cn /etc/gompi/gompi.conf\n")
}

func TestRPMLint(t *testing.T) {
	t.Parallel()
	testcluster.Need(t, "rpmlint")
	contains(t, run(t, `rpmlint --strict --config rpmspec/rpmlint.toml "$1"/*.rpm`, rpms(t)), "3 packages", " 0 errors, 0 warnings")
}

func TestTarballIsReproducible(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	run(t, `make dist DIST="$1" && cmp "$1"/gompi-*.tar.gz "$2"`, dir, tarball(t))
}

func TestEveryCommandHasAManPageAndCompletion(t *testing.T) {
	t.Parallel()
	testcluster.Need(t, "man", "cpio")
	root := t.TempDir()
	run(t, `rpm2cpio "$2" | (cd "$1" && cpio -id)`, root, one(t, rpms(t), mainRPM))
	listed := run(t, `"$1/usr/bin/gompi" __complete '' 2>/dev/null`, root)
	commands := regexp.MustCompile(`(?m)^([a-z]+)\t`).FindAllStringSubmatch(listed, -1)
	contains(t, listed, "run\t", "dvm\t", "info\t")
	pages := []string{"gompi", "gompid", "gompi.conf", "gompi-dvm-start"}
	for _, match := range commands {
		if match[1] != "help" && match[1] != "completion" {
			pages = append(pages, "gompi-"+match[1])
		}
	}
	for _, page := range pages {
		text := run(t, `LC_ALL=C.UTF-8 MANWIDTH=200 man --warnings -M "$1/usr/share/man" "$2"`, root, page)
		if contains(t, text, "NAME\n       "+page+" - "); strings.Contains(text, "troff:") {
			t.Errorf("%s has warnings:\n%s", page, text)
		}
	}
	contains(t, run(t, `. "$1/usr/share/bash-completion/completions/gompi"; complete -p gompi`, root), "-F __start_gompi")
}
