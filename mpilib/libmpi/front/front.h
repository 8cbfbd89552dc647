/* A front is the library that a program links: MPI's symbols, in one ABI.
 *
 * The generated entry points pass their arguments to gompi_call (call.c). The first
 * call, as a rule MPI_Init, loads the Go library (load.c). Until then the process has
 * no thread of ours, so it may fork and block signals as it likes.
 *
 * Every file but mpich.c and openmpi*.c is compiled for each ABI, with that ABI's mpi.h. A front
 * reports no mistake in an argument, and holds no object. */
#ifndef GOMPI_FRONT_H
#define GOMPI_FRONT_H

#include <signal.h>
#include <stddef.h>

#include "gompi.h"
#include "mpi.h"

_Static_assert(sizeof(void *) == 8 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
	"callbacks get the address of a 64-bit integer for one of any width");

#define EXPORT __attribute__((visibility("default")))

/* Defines name as another name of target, which a profiling tool may take over. */
#define PROFILED(name, target) EXPORT extern __typeof__(target) name __attribute__((weak, alias(#target)))

/* Defines a function that is particular to another MPI. It ends the process whatever
 * the error handler, since some return nothing, or a truth value. */
#define LACKED(name, mpi) \
	EXPORT void P##name(void) \
	{ \
		gompi_exit(#name " is particular to " mpi ", and gompi's MPI library lacks it; run this program on " mpi); \
	} \
	PROFILED(name, P##name)

/* The way is gompi_call, or a shortcut. */
#define CALL(way, function, language, ...) \
	way(function, language, (const intptr_t[]){__VA_ARGS__}, __builtin_return_address(0))

/* generated */
extern const struct gompi_constant gompi_constants[];
extern const gompi_numbered_handles gompi_handles[GOMPI_HANDLE_KINDS];
extern const int gompi_abort_function;

/* handles.c */
intptr_t gompi_handle_from_int(int kind, int number);
int gompi_handle_to_int(int kind, intptr_t handle);

/* call.c */
typedef int gompi_way(int function, int language, const intptr_t *args, void *caller);
gompi_way gompi_call;
void gompi_wake_sleeper(int peer); /* after a shortcut has written to it */
_Noreturn void gompi_exit(const char *format, ...) __attribute__((format(printf, 1, 2)));

static inline uint64_t gompi_site(int function, void *caller)
{
	const uint64_t address = (uintptr_t)caller & ((UINT64_C(1) << GOMPI_ADDRESS_BITS) - 1);
	return (uint64_t)function << GOMPI_ADDRESS_BITS | address;
}

/* shortcuts.c */
extern struct gompi_shortcuts gompi_shortcuts;
gompi_way gompi_call_Send, gompi_call_Isend, gompi_call_Irecv, gompi_call_Comm_rank, gompi_call_Comm_size;
void gompi_leave_shortcut(const sigset_t *mask); /* after a fault; it returns if the thread is in none */

/* threads.c */
extern __thread struct gompi_thread *gompi_self; /* NULL until the thread's first call */
struct gompi_thread *gompi_adopt_thread(void);
void gompi_load_once(void);

/* callback.c */
int gompi_call_back(uintptr_t function, const intptr_t *args);
void gompi_check_nested_call(const struct gompi_thread *thread);
_Noreturn void gompi_rethrow(uintptr_t exception);

/* load.c */
extern struct gompi_front gompi_front;
typedef void gompi_export(uintptr_t argument);
extern gompi_export *gompi_dispatch, *gompi_wake;
extern void (*gompi_expect_threads)(int count);
extern int gompi_forked; /* this process is the child of one that had loaded the library */
void gompi_load(void);

/* signals.c */
void gompi_give_signal_stack(void);
void gompi_handle_faults(void);
void gompi_keep_handlers_on_signal_stack(void);
extern int gompi_misses_handlers; /* the program's calls of sigaction do not come to the wrapper */
void gompi_find_new_handlers(void);

/* tool.c */
int gompi_tool_answer(int code); /* or MPI_T_ERR_NOT_INITIALIZED */

/* section.c */
struct gompi_section {
	void *base;
	MPI_Count count; /* with the datatype, in place of the call's own */
	int datatype, owns_datatype;
	int scattered; /* it has gaps that no datatype describes */
};
#define SECTION __attribute__((cleanup(gompi_free_section))) struct gompi_section
struct gompi_section gompi_section(const void *descriptor);
struct gompi_section gompi_counted_section(const void *descriptor, MPI_Count count, int datatype);
void gompi_free_section(struct gompi_section *s);

/* fortran.c */
intptr_t gompi_fortran_buffer(void *address);
intptr_t gompi_fortran_status(void *address);
intptr_t gompi_fortran_spawn_array(void *address);
intptr_t gompi_fortran_conversion(void *function);
intptr_t gompi_weights(const void *address);

#endif
