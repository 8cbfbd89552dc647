# `make help` lists the targets and variables.

PREFIX           ?= /usr/local
BINDIR           ?= $(PREFIX)/bin
LIBEXECDIR       ?= $(PREFIX)/libexec
SLURM_PREFIX     ?= /usr
SLURM_PLUGIN_DIR ?= $(patsubst %/,%,$(dir $(firstword $(wildcard \
	$(addprefix $(SLURM_PREFIX)/,$(addsuffix /auth_munge.so,lib/slurm lib64/slurm lib/*/slurm-wlm))))))
BUILD            ?= build
PLUGIN_BUILD     ?= $(BUILD)/lib
GO               ?= go
GO_LDFLAGS       ?=
LIBFABRIC        ?= auto
CFLAGS           ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong

# ci/install-deps puts a Go toolchain and the linter here when the machine has none.
export PATH := $(CURDIR)/build/tools/bin:$(PATH)
export SLURM_PREFIX

COMMANDS := $(notdir $(wildcard cmd/gompi*))
PLUGINS  := $(PLUGIN_BUILD)/mpi_gompi.so $(PLUGIN_BUILD)/spank_gompi.so

BUILD_COMMANDS = $(GO) build -trimpath -buildvcs=false -ldflags '$(GO_LDFLAGS)' -o $(BUILD)/bin/

# Slurm's symbols come from the process that loads a plugin, so nothing links libslurm.
PLUGIN_CC = $(CC) -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Werror -shared -fPIC -pthread \
	-I'$(SLURM_PREFIX)/include' $(CPPFLAGS) $(CFLAGS) $(LDFLAGS)

# Whether the transport ofi is built, or else why not. LIBFABRIC=yes insists on it, and LIBFABRIC=no leaves it out.
ifeq ($(LIBFABRIC),no)
NO_LIBFABRIC := LIBFABRIC is no
else ifneq ($(GOARCH),)
NO_LIBFABRIC := GOARCH asks for a cross build
else ifeq ($(shell $(CC) -E -include rdma/fabric.h -x c /dev/null >/dev/null 2>&1 && echo found),)
NO_LIBFABRIC := $(CC) finds no rdma/fabric.h; install libfabric-dev or libfabric-devel, or set CPATH
endif

.DEFAULT_GOAL := all
.PHONY: all commands libfabric-check plugins install install-commands install-plugins clean help FORCE

all: commands plugins ## build the commands, the Slurm plugins and the MPI library under build/

# Only gompi-fabric uses cgo. Without it, that command says why there is no provider.
commands: libfabric-check
	CGO_ENABLED=0 $(BUILD_COMMANDS) $(addprefix ./cmd/,$(filter-out gompi-fabric,$(COMMANDS)))
	CGO_ENABLED=$(if $(NO_LIBFABRIC),0,1) CC='$(CC)' $(BUILD_COMMANDS) ./cmd/gompi-fabric

libfabric-check:
ifdef NO_LIBFABRIC
ifeq ($(LIBFABRIC),yes)
	@echo 'cannot build the libfabric transport: $(NO_LIBFABRIC)' >&2; exit 1
else
	@echo 'leaving out the libfabric transport: $(NO_LIBFABRIC)' >&2
endif
endif

plugins: $(PLUGINS)

# Rewritten when the compiler's command, the Slurm release or gompid's place changes.
$(PLUGIN_BUILD)/flags: FORCE
	@test -f '$(SLURM_PREFIX)/include/slurm/spank.h' || \
		{ echo "no Slurm headers under $(SLURM_PREFIX): install libslurm-dev or slurm-devel, or set SLURM_PREFIX" >&2; exit 1; }
	@mkdir -p $(@D)
	@{ echo "$(PLUGIN_CC) $(BINDIR)"; cat '$(SLURM_PREFIX)/include/slurm/slurm_version.h'; } >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

$(PLUGIN_BUILD)/mpi_gompi.so: $(wildcard slurmplugin/shim/*.[ch]) $(PLUGIN_BUILD)/flags
	$(PLUGIN_CC) -fvisibility=hidden -DGOMPID_PATH='"$(BINDIR)/gompid"' -Wl,-soname,$(@F) -o $@ $(filter %.c,$^) -ldl

$(PLUGIN_BUILD)/spank_gompi.so: spank/spank.c $(PLUGIN_BUILD)/flags
	$(PLUGIN_CC) -o $@ $< -ldl

install: install-commands install-plugins ## install the commands and the MPI library under PREFIX, and the plugins in SLURM_PLUGIN_DIR

# mpiexec stays out of BINDIR, where it would hide another MPI's.
install-commands: commands ## install only the commands, which need no Slurm
	install -d -m 755 '$(DESTDIR)$(BINDIR)' '$(DESTDIR)$(LIBEXECDIR)/gompi/bin'
	install -m 755 $(addprefix $(BUILD)/bin/,$(COMMANDS)) '$(DESTDIR)$(BINDIR)'
	ln -sfr '$(DESTDIR)$(BINDIR)/gompi' '$(DESTDIR)$(LIBEXECDIR)/gompi/bin/mpiexec'

install-plugins: plugins
	@test -n '$(SLURM_PLUGIN_DIR)' || { echo 'no Slurm plugin directory under $(SLURM_PREFIX): set SLURM_PLUGIN_DIR' >&2; exit 1; }
	install -d -m 755 '$(DESTDIR)$(SLURM_PLUGIN_DIR)'
	install -m 755 $(PLUGINS) '$(DESTDIR)$(SLURM_PLUGIN_DIR)'

clean: ## remove build/
	rm -rf build

help: ## list the targets and variables
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
	@echo 'Variables: PREFIX=$(PREFIX) SLURM_PREFIX=$(SLURM_PREFIX) SLURM_PLUGIN_DIR=$(SLURM_PLUGIN_DIR) DESTDIR=$(DESTDIR) LIBFABRIC=$(LIBFABRIC)'

-include ci/test.mk bench/bench.mk rpmspec/packages.mk mpilib/libmpi/libmpi.mk
