/* Loading the Go library, in a state that Go's threads may inherit. */
#include <dlfcn.h>
#include <fenv.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "front.h"

struct gompi_front gompi_front = {
	.constants = gompi_constants,
	.handles = gompi_handles,
	.shortcuts = &gompi_shortcuts,
	.call_back = gompi_call_back,
	.handle_size = sizeof(MPI_Comm),
	.status_size = sizeof(MPI_Status),
	.status_private = offsetof(MPI_Status, MPI_internal),
#ifdef GOMPI_MPICH_ABI
	.fortran_keyval = 1,
#endif
};

gompi_export *gompi_dispatch, *gompi_wake;
void (*gompi_expect_threads)(int count);
int gompi_forked;

static void note_fork(void)
{
	gompi_forked = 1;
}

/* Go reserves about 1.6 GB, and dies with a dump of its stacks if it cannot. */
static void check_address_space(void)
{
	const rlim_t needed = 2000000;
	struct rlimit limit;
	if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur / 1024 < needed)
		gompi_exit("ulimit -v is %lu, but this MPI library reserves address space and needs at least %lu; raise the limit",
			(unsigned long)limit.rlim_cur / 1024, (unsigned long)needed);
}

struct nth_library {
	int remaining;
	char path[PATH_MAX];
};

static int find_nth_library(struct dl_phdr_info *library, size_t size, void *wanted)
{
	struct nth_library *nth = wanted;
	(void)size;
	if (nth->remaining-- > 0)
		return 0;
	snprintf(nth->path, sizeof nth->path, "%s", library->dlpi_name);
	return 1;
}

/* Returns the PMPI_Init of a loaded library or of one that it needs, or NULL. */
static void *find_init(const char *path)
{
	void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
	if (!library)
		return NULL;
	void *init = dlsym(library, "PMPI_Init");
	dlclose(library);
	return init;
}

/* Code that was built for another MPI calls this front all the same, with that MPI's handles.
 * The loader must not be called from dl_iterate_phdr, so this takes one library at a time. */
static void refuse_second_mpi(const char *front)
{
	const void *own_init = find_init(front);
	for (int n = 1;; n++) { /* the first is the program */
		struct nth_library nth = {.remaining = n};
		if (!dl_iterate_phdr(find_nth_library, &nth))
			return;
		const void *init = find_init(nth.path);
		Dl_info owner;
		if (init && init != own_init && dladdr(init, &owner))
			gompi_exit("this process has loaded a second MPI (%s) beside %s; build all its parts for one, or run it without gompi exec",
				owner.dli_fname, front);
	}
}

/* The two halves share structures and the numbers of functions, so libmpi.mk gives both a checksum of those sources. */
static void *open_go_library(const char *front)
{
	char path[PATH_MAX];
	snprintf(path, sizeof path, "%.*slibgompi.so", (int)(basename(front) - front), front);
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	if (!library)
		gompi_exit("cannot load the rest of the MPI library: %s", dlerror());
	if (!dlsym(library, GOMPI_BUILD_SYMBOL))
		gompi_exit("%s and %s come from different builds of gompi; if it was just upgraded, start the program again, or else install it again",
			front, path);
	return library;
}

void gompi_load(void)
{
	Dl_info self;
	dladdr(gompi_constants, &self);
	check_address_space();
	refuse_second_mpi(self.dli_fname);

	/* Go's threads then take none of the program's signals, and trap no arithmetic. */
	sigset_t all, mask;
	fenv_t environment;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	fegetenv(&environment);
	fesetenv(FE_DFL_ENV);
	gompi_keep_handlers_on_signal_stack();
	gompi_handle_faults();

	void *library = open_go_library(self.dli_fname);
	int (*attach)(uintptr_t front) = (int (*)(uintptr_t))dlsym(library, "gompi_attach");
	gompi_dispatch = (gompi_export *)dlsym(library, "gompi_dispatch");
	gompi_expect_threads = (void (*)(int))dlsym(library, "gompi_expect_threads");
	gompi_wake = (gompi_export *)dlsym(library, "gompi_wake_peer");
	if (!attach || !gompi_dispatch || !gompi_expect_threads || !gompi_wake)
		gompi_exit("cannot load the rest of the MPI library: %s", dlerror());

	if (!attach((uintptr_t)&gompi_front))
		gompi_exit("parts of this program were built for different MPI ABIs, whose handles cannot be mixed; rebuild them for one");

	fesetenv(&environment);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	pthread_atfork(NULL, NULL, note_fork);
}
