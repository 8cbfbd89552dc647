# Packages, and the files that they ship beside the programs. docs/admin/install.md is the manual.

DATADIR    ?= $(PREFIX)/share
MODULEDIR  ?= $(DATADIR)/modulefiles
ZSH_DIR    ?= $(DATADIR)/zsh/site-functions
DIST       ?= $(BUILD)/dist
RPM_FLAGS  ?=

VERSION   = $(shell sed -n 's/^var Release = "\(.*\)"$$/\1/p' internal/proto/version/version.go)
TARBALL   = $(abspath $(DIST))/gompi-$(VERSION).tar.gz
GENERATED = $(BUILD)/share
SETTINGS  = $(DESTDIR)/etc/gompi/gompi.conf

.PHONY: extras install-extras dist rpm deb

extras:
	rm -rf '$(GENERATED)'
	CGO_ENABLED=0 GOOS= GOARCH= $(GO) run -trimpath -tags manual ./cmd/gompi manual '$(GENERATED)'

install-extras: extras ## install man pages, completion, the modulefile and, if there is none, /etc/gompi/gompi.conf
	for section in 1 5 8; do \
		install -D -m 644 -t '$(DESTDIR)$(DATADIR)'/man/man$$section '$(GENERATED)'/*.$$section || exit; done
	install -D -m 644 '$(GENERATED)/gompi.bash' '$(DESTDIR)$(DATADIR)/bash-completion/completions/gompi'
	install -D -m 644 '$(GENERATED)/gompi.zsh' '$(DESTDIR)$(ZSH_DIR)/_gompi'
	install -D -m 644 '$(GENERATED)/gompi.fish' '$(DESTDIR)$(DATADIR)/fish/vendor_completions.d/gompi.fish'
	install -D -m 755 rpmspec/reload-slurmd '$(DESTDIR)$(LIBEXECDIR)/gompi/reload-slurmd'
	sed -e 's|@VERSION@|$(VERSION)|; s|@BINDIR@|$(BINDIR)|; s|@DATADIR@|$(DATADIR)|; s|@LIBEXECDIR@|$(LIBEXECDIR)|' \
		rpmspec/modulefile.in >'$(GENERATED)/modulefile'
	install -D -m 644 '$(GENERATED)/modulefile' '$(DESTDIR)$(MODULEDIR)/gompi/$(VERSION)'
	test -e '$(SETTINGS)' || install -D -m 644 '$(GENERATED)/gompi.conf' '$(SETTINGS)'

dist: ## make a source tarball in build/dist that builds offline, also with rpmbuild -ta
	GO='$(GO)' rpmspec/make-tarball '$(VERSION)' '$(TARBALL)'

rpm: dist ## build source and binary RPMs in build/dist (more rpmbuild flags in RPM_FLAGS)
	rm -rf '$(DIST)/rpmbuild'
	MAKEFLAGS= rpmbuild -ta --define '_topdir $(abspath $(DIST))/rpmbuild' --define 'slurm_prefix $(SLURM_PREFIX)' \
		--define '_srcrpmdir $(abspath $(DIST))' --define '_rpmdir $(abspath $(DIST))' \
		--define '_build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm' $(RPM_FLAGS) '$(TARBALL)'
	rm -rf '$(DIST)/rpmbuild'

deb: dist ## build Debian packages in build/dist
	rm -rf '$(DIST)/gompi-$(VERSION)'
	tar -C '$(DIST)' -xf '$(TARBALL)'
	cd '$(DIST)/gompi-$(VERSION)' && mv rpmspec/debian debian && \
		MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign --no-pre-clean
	rm -rf '$(DIST)/gompi-$(VERSION)'
