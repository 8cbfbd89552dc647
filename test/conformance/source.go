package main

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// fetchSuite returns the suite's directory in the cache. It is of the release of MPICH that is installed.
func fetchSuite(cache string) (string, error) {
	version, err := tool("", "dpkg-query", "--show", "--showformat=${source:Version}", "libmpich-dev")
	if err != nil {
		return "", err
	}
	suite := filepath.Join(cache, "mpich-"+version)
	return suite, fillOnce(suite, func(work string) error {
		downloads := filepath.Join(work, "downloads")
		defer os.RemoveAll(downloads)
		if err := download(downloads, version); err != nil {
			return err
		}
		const unpack = `tar -xf downloads/mpich_*.orig.tar.* --no-same-owner --strip-components=3 --wildcards --no-wildcards-match-slash '*/test/mpi'`
		if _, err := tool(work, "sh", "-ec", unpack); err != nil {
			return err
		}
		return configure(work)
	})
}

// fillOnce makes a directory of the cache unless it is there. Work that was interrupted never looks complete.
func fillOnce(dir string, fill func(work string) error) error {
	if exists(dir) {
		return nil
	}
	work := fmt.Sprint(dir, ".", os.Getpid())
	if err := os.MkdirAll(work, 0o755); err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if err := fill(work); err != nil {
		return err
	}
	if err := os.Rename(work, dir); err != nil && !exists(dir) { // another run may have been first
		return err
	}
	return nil
}

// aptSettings keep apt from writing outside a directory, as the machine's hooks would too.
const aptSettings = `Dir::Etc::SourceList "%[1]s/sources.list";
Dir::Etc::SourceParts "-";
Dir::State::Lists "%[1]s/lists";
Dir::Cache "%[1]s";
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
`

// download puts MPICH's source in dir, from the mirror that the machine has for its release of Debian.
func download(dir, version string) error {
	if err := os.MkdirAll(filepath.Join(dir, "lists/partial"), 0o755); err != nil {
		return err
	}
	const findMirror = `. /etc/os-release
		apt-get indextargets --no-release-info 'Created-By: Packages' "Release: $VERSION_CODENAME" 'Component: main' \
			--format 'deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(REPO_URI) $(RELEASE) main'`
	sources, err := tool(dir, "sh", "-ec", findMirror)
	if err != nil {
		return err
	}
	source, _, _ := strings.Cut(sources, "\n")
	if source == "" {
		return fmt.Errorf("apt's sources have no component main for this release of Debian")
	}
	for name, text := range map[string]string{"sources.list": source + "\n", "apt.conf": fmt.Sprintf(aptSettings, dir)} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	const get = `apt-get -c apt.conf update --error-on=any
		apt-get -c apt.conf source --download-only --tar-only "mpich=$0"`
	_, err = tool(dir, "sh", "-ec", get, version)
	return err
}

// features are what the suite's configure finds on any 64-bit Linux. It takes minutes to do so.
const features = `F77_NAME_LOWER_USCORE HAVE_DOUBLE__COMPLEX HAVE_FLOAT__COMPLEX HAVE_FORTRAN_BINDING HAVE_GETRUSAGE
	HAVE_H_ADDR_LIST HAVE_LIMITS_H HAVE_LONG_DOUBLE HAVE_LONG_DOUBLE__COMPLEX HAVE_LONG_LONG HAVE_MEMORY_H HAVE_MPI_INTEGER16
	HAVE_MPI_IO HAVE_MPI_WIN_CREATE HAVE_STDARG_H HAVE_STDINT_H HAVE_STDLIB_H HAVE_STRINGS_H HAVE_STRING_H
	HAVE_SYS_RESOURCE_H HAVE_SYS_TIME_H HAVE_UNISTD_H HAVE__BOOL USE_LONG_DOUBLE_COMPLEX USE_STRICT_MPI`

// substitutions are the values of @NAME@ in the suite's templates. A list of tests loses each line that has another name.
var substitutions = strings.NewReplacer(
	"@errordir@", "errors", "@f08dir@", "f08", "@f77dir@", "f77", "@f90dir@", "f90", "@iodir@", "io",
	"@partdir@", "part", "@rmadir@", "rma", "@spawndir@", "spawn", "@threadsdir@", "threads",
	"@comm_overlap@", "", "@namepub_tests@", "", "@F77SPAWNARGTEST@", "", "@F03SPAWNARGTEST@", "",
	"@ALLOCMEMF@", "allocmemf 1", "@ALLOCMEMFC@", "allocmemf90 1",
	"@F77_MPI_ADDRESS@", "integer*8", "@F77_MPI_OFFSET@", "integer*8", "@PERL@", "/usr/bin/perl",
)

// configure writes what the suite's own script of that name would.
func configure(suite string) error {
	err := filepath.WalkDir(suite, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".in" || filepath.Base(path) == "Makefile.in" {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(strings.TrimSuffix(path, ".in"), []byte(substitutions.Replace(string(text))), 0o755)
	})
	if err != nil {
		return err
	}
	header := "#define THREAD_PACKAGE_NAME THREAD_PACKAGE_POSIX\n"
	for feature := range strings.FieldsSeq(features) {
		header += "#define " + feature + " 1\n"
	}
	for _, name := range []string{"include/mpitestconf.h", "dtpools/dtpoolsconf.h"} {
		if err := os.WriteFile(filepath.Join(suite, name), []byte(header), 0o644); err != nil {
			return err
		}
	}
	_, err = tool(suite, "maint/gentests_dtp.sh", "--with-dtpools-datatypes=MPI_INT,MPI_INT:4+MPI_DOUBLE:8")
	return err
}

// tool runs a command in dir, and returns its output.
func tool(dir string, args ...string) (string, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return string(out), nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
