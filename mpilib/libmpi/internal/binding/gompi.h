/* What a front and the Go library pass to each other. Addresses and handles go as
 * integers, since Go rejects a pointer such as (void *)1 when a stack grows. */
#ifndef GOMPI_H
#define GOMPI_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "shortcuts.h"

/* The last is a call from Fortran that must be refused, since it cannot keep an array section that it was given. */
enum { GOMPI_C, GOMPI_FORTRAN, GOMPI_FORTRAN_SCATTERED };

enum { GOMPI_UNWEIGHTED = 1 }; /* what a front passes for MPI_UNWEIGHTED */

struct gompi_constant {
	const char *name;
	intptr_t value;
};

/* The handles of one kind that Fortran knows by other numbers, under those numbers. The rest is 0. */
enum { GOMPI_HANDLE_KINDS = 11, GOMPI_HANDLE_NUMBERS = 80 };
typedef intptr_t gompi_numbered_handles[GOMPI_HANDLE_NUMBERS];

/* A call's site is its function's place in the table, above so many bits of its return address. */
enum { GOMPI_ADDRESS_BITS = 52 };

/* A thread of the program's. Other threads read only the first three fields. */
struct gompi_thread {
	struct gompi_thread *next;
	int id;        /* the kernel's, or 0 once it has ended */
	uint64_t site; /* of its call, or 0 outside MPI */

	uintptr_t callback;  /* a jmp_buf on its stack, while its call is in a callback */
	uintptr_t exception; /* that has left one */
	uintptr_t on_fault;  /* a sigjmp_buf on its stack, while a shortcut reads the program's memory */
	bool holds_lock;     /* of package binding */

	/* Go sets timed_calls, and the front then adds up the time between so many calls. */
	int timed_calls;
	int64_t outside_ns, left_at;
};

/* An ABI, and the state that the front answers for without calling Go. */
struct gompi_front {
	const struct gompi_constant *constants; /* until one with no name */
	const gompi_numbered_handles *handles;  /* for each kind */
	int handle_size;
	int status_size;
	int status_private; /* the offset of two ints that are the library's */
	int fortran_keyval; /* what Fortran adds to a predefined key */

	int initialized, finalized, thread_level;
	pthread_t main_thread;
	int exit_function; /* to call when the process exits, or 0 */

	struct gompi_shortcuts *shortcuts;
	struct gompi_thread *threads;
	int (*call_back)(uintptr_t function, const intptr_t *args); /* takes seven arguments */
};

struct gompi_call {
	struct gompi_thread *thread;
	uint64_t site;
	int language;
	uintptr_t args; /* an array of intptr_t */

	int code;
	/* If set, the front calls the program's error handler, which may then throw or jump. */
	uintptr_t handler;
	intptr_t handler_comm;
	int handler_code;
};

#endif
