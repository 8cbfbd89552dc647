/* The library that gompi exec names in LD_AUDIT. The loader asks it about each library that it
 * looks for, at a program's start or in dlopen, in every process that inherits the variable.
 * It answers with the file of that name in its own directory, if there is one.
 *
 * A front must come before the C library and MPICH's Fortran library, whose names it takes over,
 * and only preloading puts it there. So a program that needs one at its start is executed
 * again with it preloaded. None of the program's code has run by then.
 *
 * With an auditor, the loader sizes the threads' static variables before it has seen the libraries.
 * A program whose libraries need more, as the sanitizers do, is executed again with more room.
 *
 * It leaves any other process alone. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#define TLS_ROOM "glibc.rtld.optional_static_tls="
#define ADDED_HERE ":gompi.added=1:" /* which the loader ignores */

static char directory[PATH_MAX];
static char **arguments; /* the program's, until it has started */

__attribute__((constructor)) static void prepare(int argc, char **argv)
{
	(void)argc;
	arguments = argv;
	Dl_info self;
	dladdr(directory, &self);
	snprintf(directory, sizeof directory, "%.*s", (int)(basename(self.dli_fname) - self.dli_fname), self.dli_fname);
}

static const char *variable(const char *name)
{
	const char *value = getenv(name);
	return value ? value : "";
}

unsigned la_version(unsigned version)
{
	return version < LAV_CURRENT ? version : LAV_CURRENT;
}

void la_activity(uintptr_t *cookie, unsigned activity)
{
	(void)cookie;
	if (activity != LA_ACT_CONSISTENT || !arguments)
		return;
	arguments = NULL;
	/* The room comes out of every thread's stack, so children must not inherit it. */
	char *added = strstr(variable("GLIBC_TUNABLES"), ADDED_HERE);
	if (added)
		*added = '\0';
}

/* Under valgrind, or when the loader is the command, the kernel ran another file than the program. */
static int kernel_ran(const char *program)
{
	struct stat named, running;
	if (!getauxval(AT_BASE) || stat(program, &named) != 0 || stat("/proc/self/exe", &running) != 0)
		return 0;
	return named.st_dev == running.st_dev && named.st_ino == running.st_ino;
}

/* Starts the program again, with more at the end of a variable. Returns if it cannot. */
static void execute_with(const char *name, const char *separator, const char *more)
{
	const char *program = (const char *)getauxval(AT_EXECFN);
	if (!arguments || !kernel_ran(program))
		return;
	char *list;
	if (asprintf(&list, "%s%s%s", variable(name), separator, more) >= 0 && setenv(name, list, 1) == 0)
		execv(program, arguments);
}

static void preload(const char *library)
{
	const char *others = variable("LD_PRELOAD");
	if (!strstr(others, library))
		execute_with("LD_PRELOAD", *others ? ":" : "", library);
}

static size_t static_tls_size(const struct link_map *library)
{
	const ElfW(Dyn) *entry = library->l_ld;
	while (entry->d_tag != DT_NULL && entry->d_tag != DT_FLAGS)
		entry++;
	Dl_info file;
	if (entry->d_tag != DT_FLAGS || !(entry->d_un.d_val & DF_STATIC_TLS) || !dladdr(entry, &file))
		return 0;
	const ElfW(Ehdr) *header = file.dli_fbase;
	const ElfW(Phdr) *segments = (const ElfW(Phdr) *)((const char *)header + header->e_phoff);
	for (int i = 0; i < header->e_phnum; i++)
		if (segments[i].p_type == PT_TLS)
			return segments[i].p_memsz + segments[i].p_align;
	return 0;
}

/* The last setting counts. */
static size_t static_tls_room(void)
{
	size_t room = 512; /* the loader's default */
	for (const char *setting = strstr(variable("GLIBC_TUNABLES"), TLS_ROOM); setting; setting = strstr(setting + 1, TLS_ROOM))
		room = strtoul(setting + strlen(TLS_ROOM), NULL, 0);
	return room;
}

unsigned la_objopen(struct link_map *library, Lmid_t namespace, uintptr_t *cookie)
{
	enum { SPARE = 4096 }; /* for the libraries that follow */
	static size_t needed;
	(void)namespace;
	(void)cookie;
	if (!arguments || !library->l_prev) /* the program's own variables have their place */
		return 0;
	needed += static_tls_size(library);
	if (needed > static_tls_room()) {
		char setting[64];
		snprintf(setting, sizeof setting, TLS_ROOM "%zu", needed + SPARE);
		execute_with("GLIBC_TUNABLES", ADDED_HERE, setting);
	}
	return 0;
}

static int has_prefix(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Returns the path of our file for a name such as libmpi.so.40 or libmpi.so.40.30.4, or NULL. The loader's lock guards it. */
static char *find_ours(const char *folder, const char *name)
{
	static char path[2 * PATH_MAX];
	const char *major = strstr(name, ".so.");
	const char *end = major ? strchrnul(major + strlen(".so."), '.') : strchr(name, '\0');
	snprintf(path, sizeof path, "%s%s%.*s", directory, folder, (int)(end - name), name);
	return access(path, F_OK) == 0 ? path : NULL;
}

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned stage)
{
	(void)cookie;
	const char *base = basename(name);
	if (!has_prefix(base, "libmpi") && !has_prefix(base, "libgompi"))
		return (char *)name;

	/* A link such as libmpi.so shows its ABI only by its target. */
	char target[PATH_MAX];
	int exists = base != name && realpath(name, target);
	char *ours = find_ours("", base);
	if (!ours && exists)
		ours = find_ours("", basename(target));
	if (ours)
		preload(ours);
	if (!ours && !exists && stage == LA_SER_DEFAULT) /* the loader has come to its last places */
		ours = find_ours("stand-ins/", base);
	if (ours)
		return ours;

	if (exists && has_prefix(base, "libmpi.so")) {
		dprintf(STDERR_FILENO, "gompi: this process loads %s, whose ABI gompi's MPI library lacks; run it without gompi exec\n", target);
		_exit(1);
	}
	return (char *)name;
}
