//go:build e2e

package packages

import (
	"testing"

	"github.com/gompi-hpc/gompi/internal/proto/version"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// The commands are those of docs/admin/install.md. The module cache is a new one, so that the machine's never holds a
// made-up release, and is filled from the machine's.
func TestSeparateModuleGetsTheLibraryFromALocalGitURL(t *testing.T) {
	t.Parallel()
	testcluster.Need(t, "git")
	dir, err := testcluster.MkdirTemp("module")
	if err != nil {
		t.Fatal(err)
	}
	const script = `dir=$1 tarball=$2 release=$3
		export GIT_CONFIG_GLOBAL=$dir/gitconfig GIT_ALLOW_PROTOCOL=file GOSUMDB=off GOFLAGS='-modcacherw -trimpath'
		export GOPROXY=file://$(go env GOMODCACHE)/cache/download
		export GOMODCACHE=$dir/modules
		mkdir "$dir/gompi" "$dir/app"
		cp bench/programs/ring/main.go "$dir/app"
		cd "$dir/gompi"
		tar --extract --strip-components=1 --exclude=vendor --file="$tarball"
		git init --quiet; git add .; git -c user.name=test -c user.email=test@example.com commit --quiet -m release
		git tag "v$release"

		cd "$dir/app"
		git config --global url."file://$dir/gompi".insteadOf https://github.com/gompi-hpc/gompi
		export GOPRIVATE=github.com/gompi-hpc GONOPROXY=
		go mod init example.com/app
		go get github.com/gompi-hpc/gompi/mpilib/mpi
		CGO_ENABLED=0 go build
		go version -m app`
	modules := run(t, script, dir, tarball(t), version.Release)
	contains(t, modules, "dep\tgithub.com/gompi-hpc/gompi\tv"+version.Release+"\t")
	contains(t, testcluster.Borrow(t).Srun(t, "-N2", "-n4", dir+"/app/app").OK(t), "4 ranks, sum 6\n")
}
