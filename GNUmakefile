# `make help` lists the targets and variables.

PREFIX           ?= /usr/local
SLURM_PREFIX     ?= /usr
SLURM_PLUGIN_DIR ?= $(patsubst %/,%,$(dir $(firstword $(wildcard \
	$(addprefix $(SLURM_PREFIX)/,$(addsuffix /auth_munge.so,lib/slurm lib64/slurm lib/*/slurm-wlm))))))
BINDIR           ?= $(PREFIX)/bin
BUILD            ?= build
PLUGIN_BUILD     ?= $(BUILD)/lib
GO               ?= go
GO_LDFLAGS       ?=
CFLAGS           ?= -O2 -g

# ci/install-deps puts a Go toolchain and the linter here when the machine has none.
export PATH := $(CURDIR)/build/tools/bin:$(PATH)
export SLURM_PREFIX

COMMANDS     := $(notdir $(wildcard cmd/*))
PLUGINS      := $(if $(wildcard slurmplugin/*.c),$(PLUGIN_BUILD)/mpi_gompi.so) $(if $(wildcard spank/*.c),$(PLUGIN_BUILD)/spank_gompi.so)

.DEFAULT_GOAL := all
.PHONY: all commands plugins install install-commands install-plugins uninstall clean help FORCE

all: commands plugins ## build the commands and the Slurm plugins under build/

commands:
	$(if $(COMMANDS),CGO_ENABLED=0 $(GO) build -trimpath -buildvcs=false -ldflags '$(GO_LDFLAGS)' -o $(BUILD)/bin/ ./cmd/...)

plugins: $(PLUGINS)

install: install-commands install-plugins ## install the commands in PREFIX/bin and the plugins in SLURM_PLUGIN_DIR

install-commands: commands ## install only the commands, which need no Slurm
	install -d -m 755 '$(DESTDIR)$(BINDIR)'
	$(if $(COMMANDS),install -m 755 $(addprefix $(BUILD)/bin/,$(COMMANDS)) '$(DESTDIR)$(BINDIR)')

install-plugins: plugins
	@test -n '$(SLURM_PLUGIN_DIR)' || { echo 'no Slurm plugin directory under $(SLURM_PREFIX); set SLURM_PLUGIN_DIR' >&2; exit 1; }
	install -d -m 755 '$(DESTDIR)$(SLURM_PLUGIN_DIR)'
	$(if $(strip $(PLUGINS)),install -m 755 $(PLUGINS) '$(DESTDIR)$(SLURM_PLUGIN_DIR)')

clean: ## remove build/
	rm -rf build

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

-include bench/bench.mk rpmspec/packages.mk
