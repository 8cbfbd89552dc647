# The MPI library for C and Fortran. docs/internals/libmpi.md describes its parts.

# gompi exec looks for it here, from BINDIR.
MPI_PREFIX = $(PREFIX)/lib/gompi
MPI_BUILD  = $(BUILD)/lib/gompi
MPI_OBJ    = $(BUILD)/libmpi
MPI_SOURCE = mpilib/libmpi

ifeq ($(origin FC),default)
FC := $(if $(shell command -v gfortran),gfortran)
endif
# With mpif.h one subroutine gets buffers of several types, which gfortran 10 and later refuse by default.
MPI_FC = $(FC) $(shell $(FC) -fallow-argument-mismatch -fsyntax-only -ffree-form -x f95 /dev/null 2>/dev/null && echo -fallow-argument-mismatch)

MPI_WRAPPERS  = $(addprefix $(MPI_BUILD)/bin/,mpicc mpicxx $(if $(FC),mpifort))
MPI_HEADERS   = $(addprefix $(MPI_BUILD)/include/,mpi.h mpif.h $(if $(FC),mpi.mod mpi_f08.mod mpi_f08_types.mod))
MPI_LIBRARIES = $(addprefix $(MPI_BUILD)/lib/,libgompi.so libmpi_abi.so.1 libmpi.so.12 libmpich.so.12 libmpi.so.40 libmpi_mpifh.so.40 libgompi_redirect.so)
MPI_STAND_INS = $(addprefix $(MPI_BUILD)/lib/stand-ins/,libmpi_cxx.so.40 libmpi_usempi_ignore_tkr.so.40)
MPI_GENERATED = $(addprefix $(MPI_OBJ)/,$(foreach abi,standard mpich openmpi,$(abi)/mpi.h $(abi)/front.c) mpif.h \
	mpi.f90 mpi_f08.f90 mpi_f08_types.F90)

# A front loads only a libgompi.so that has this symbol, whose name is a checksum of what the two agree on.
MPI_BUILD_SYMBOL := gompi_build_$(firstword $(shell cat internal/proto/version/version.go mpilib/internal/transport/shm/lease.h \
	$(sort $(wildcard $(addprefix $(MPI_SOURCE)/,front/*.[ch] internal/binding/*.h internal/generate/*.go internal/table/*.txt internal/table/functions/*))) | cksum))

MPI_FRONT = $(filter-out %/mpich.c %/openmpi.c %/openmpi_fortran.c,$(wildcard $(MPI_SOURCE)/front/*.[ch])) $(MPI_SOURCE)/internal/binding/gompi.h \
	$(MPI_OBJ)/$(MPI_BUILD_SYMBOL)
# Go's threads outlive a dlclose, and the signal wrappers must too.
FRONT_CC = $(CC) -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Werror -shared -fPIC -pthread -fvisibility=hidden -fexceptions \
	-I$(MPI_SOURCE)/front -I$(MPI_SOURCE)/internal/binding -DGOMPI_RELEASE='"$(VERSION)"' -DGOMPI_BUILD_SYMBOL='"$(MPI_BUILD_SYMBOL)"' \
	$(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -Wl,-soname,$(@F) -Wl,-z,nodelete

.PHONY: libmpi libmpi-sources install-libmpi

# The library needs glibc and a 64-bit little-endian machine, and is left out when GOARCH asks for a cross build.
ifneq ($(and $(filter x86_64 aarch64 ppc64le riscv64,$(shell uname -m)),$(shell getconf GNU_LIBC_VERSION 2>/dev/null),$(if $(GOARCH),,native)),)
all: libmpi
install: install-libmpi
endif

libmpi: $(MPI_LIBRARIES) $(MPI_STAND_INS) $(MPI_HEADERS) $(MPI_WRAPPERS) ## build the MPI library for C and Fortran under build/lib/gompi

libmpi-sources:
	$(GO) run -trimpath ./$(MPI_SOURCE)/internal/generate '$(MPI_OBJ)'
	@mkdir -p $(addprefix $(MPI_BUILD)/,bin include lib/stand-ins)

# The generator touches only what changes, and the empty recipe makes make look.
$(MPI_GENERATED): libmpi-sources ;

$(MPI_OBJ)/$(MPI_BUILD_SYMBOL): | libmpi-sources
	rm -f $(MPI_OBJ)/gompi_build_*
	touch $@

# Preemption sends SIGURG, which PETSc takes for a crash. The tag valgrind keeps that tool from false reports.
$(MPI_BUILD)/lib/libgompi.so: libmpi-sources libfabric-check
	CGO_ENABLED=1 CC='$(CC)' $(GO) build -trimpath -buildvcs=false -buildmode=c-shared -tags 'valgrind $(if $(NO_LIBFABRIC),gompi_nolibfabric)' -overlay '$(MPI_OBJ)/overlay.json' \
		-ldflags '$(GO_LDFLAGS) -X runtime.godebugDefault=asyncpreemptoff=1 -extldflags "-Wl,--defsym,$(MPI_BUILD_SYMBOL)=1"' \
		-o $@ ./$(MPI_SOURCE)/internal/library

$(MPI_BUILD)/lib/libmpi_abi.so.1: $(MPI_OBJ)/standard/front.c $(MPI_OBJ)/standard/mpi.h $(MPI_FRONT) $(if $(FC),$(MPI_OBJ)/mpi_f08_types.o)
	$(FRONT_CC) -I$(<D) -o $@ $(filter %.c %.o,$^) -ldl -lm
	ln -sf $(@F) $(@D)/libmpi_abi.so

$(MPI_BUILD)/lib/libmpi.so.12: $(MPI_OBJ)/mpich/front.c $(MPI_OBJ)/mpich/mpi.h $(MPI_FRONT) $(MPI_SOURCE)/front/mpich.c
	$(FRONT_CC) -I$(<D) -o $@ $(filter %.c,$^) -ldl -lm

# Debian's name for the same library. It is empty, and needs the other.
$(MPI_BUILD)/lib/libmpich.so.12: $(MPI_BUILD)/lib/libmpi.so.12
	$(FRONT_CC) -o $@ -Wl,--no-as-needed $< -Wl,-rpath,'$$ORIGIN'

$(MPI_BUILD)/lib/libmpi.so.40: $(MPI_OBJ)/openmpi/front.c $(MPI_OBJ)/openmpi/mpi.h $(MPI_FRONT) $(wildcard $(MPI_SOURCE)/front/openmpi*.c)
	$(FRONT_CC) -I$(<D) -o $@ $(filter %.c,$^) -ldl -lm

# Open MPI's Fortran library cannot work without the rest of Open MPI. This one is empty too.
$(MPI_BUILD)/lib/libmpi_mpifh.so.40: $(MPI_BUILD)/lib/libmpi.so.40
	$(FRONT_CC) -o $@ -Wl,--no-as-needed $< -Wl,-rpath,'$$ORIGIN'

$(MPI_BUILD)/lib/libgompi_redirect.so: $(MPI_SOURCE)/exec/redirect.c | libmpi-sources
	$(FRONT_CC) -fvisibility=default -o $@ $< -ldl

# What gompi exec gives a program if the real ones are not installed. All that the second needs is in libmpi.so.40.
$(MPI_BUILD)/lib/stand-ins/libmpi_cxx.so.40: $(MPI_SOURCE)/exec/cxx.c | libmpi-sources
	$(FRONT_CC) -fvisibility=default -o $@ $<

$(MPI_BUILD)/lib/stand-ins/libmpi_usempi_ignore_tkr.so.40: $(MPI_BUILD)/lib/libmpi.so.40
	$(FRONT_CC) -o $@ -Wl,--no-as-needed $<

$(MPI_BUILD)/include/mpi.h: $(MPI_OBJ)/standard/mpi.h
	cp $< $@

$(MPI_BUILD)/include/mpif.h: $(MPI_OBJ)/mpif.h
	cp $< $@

$(MPI_OBJ)/mpi_f08_types.o: $(MPI_OBJ)/mpi_f08_types.F90
	cd $(MPI_OBJ) && $(FC) -O2 -fPIC -c $(<F)

$(MPI_BUILD)/include/mpi_f08_types.mod: $(MPI_OBJ)/mpi_f08_types.o
	cp $(MPI_OBJ)/$(@F) $@

$(MPI_BUILD)/include/%.mod: $(MPI_OBJ)/%.f90 $(MPI_OBJ)/mpif.h $(MPI_OBJ)/mpi_f08_types.o
	cd $(MPI_OBJ) && $(FC) -c $(<F)
	cp $(MPI_OBJ)/$(@F) $@

$(MPI_WRAPPERS): $(MPI_SOURCE)/wrapper.in libmpi-sources
	sed 's|@FC@|$(if $(FC),$(MPI_FC))|' $< >$@
	chmod 755 $@

# Its mpiexec is a link to gompi.
install-libmpi: libmpi install-commands ## install that library as the MPI prefix PREFIX/lib/gompi, with its modulefile and the commands
	install -d -m 755 $(foreach dir,bin include lib/pkgconfig lib/stand-ins,'$(DESTDIR)$(MPI_PREFIX)/$(dir)') '$(DESTDIR)$(MODULEDIR)/gompi-libmpi'
	install -m 755 $(MPI_WRAPPERS) '$(DESTDIR)$(MPI_PREFIX)/bin'
	install -m 644 $(MPI_HEADERS) '$(DESTDIR)$(MPI_PREFIX)/include'
	install -m 755 $(MPI_LIBRARIES) '$(DESTDIR)$(MPI_PREFIX)/lib'
	install -m 755 $(MPI_STAND_INS) '$(DESTDIR)$(MPI_PREFIX)/lib/stand-ins'
	ln -sf libmpi_abi.so.1 '$(DESTDIR)$(MPI_PREFIX)/lib/libmpi_abi.so'
	ln -sf mpicxx '$(DESTDIR)$(MPI_PREFIX)/bin/mpic++'
	$(if $(FC),ln -sf mpifort '$(DESTDIR)$(MPI_PREFIX)/bin/mpif90' && ln -sf mpifort '$(DESTDIR)$(MPI_PREFIX)/bin/mpif77')
	ln -sfr '$(DESTDIR)$(BINDIR)/gompi' '$(DESTDIR)$(MPI_PREFIX)/bin/mpiexec'
	sed 's|@VERSION@|$(VERSION)|' $(MPI_SOURCE)/gompi.pc.in | \
		install -m 644 /dev/stdin '$(DESTDIR)$(MPI_PREFIX)/lib/pkgconfig/gompi.pc'
	sed 's|@VERSION@|$(VERSION)|; s|@MPI_PREFIX@|$(MPI_PREFIX)|' $(MPI_SOURCE)/modulefile.in | \
		install -m 644 /dev/stdin '$(DESTDIR)$(MODULEDIR)/gompi-libmpi/$(VERSION)'
