/* A program that opens the library, whose path is its argument, and only then installs a handler. */
#include <dlfcn.h>
#include <signal.h>

#include "check.h"

#define OPENED(name) ((__typeof__(name) *)dlsym(library, #name))

static void ignore(int number)
{
	(void)number;
}

int main(int argc, char **argv)
{
	struct sigaction action;
	CHECK(argc == 2);
	void *library = dlopen(argv[1], RTLD_NOW);
	CHECK(library);
	OPENED(MPI_Init)(NULL, NULL);
	signal(SIGALRM, ignore);
	sigaction(SIGALRM, NULL, &action);
	CHECK(!(action.sa_flags & SA_ONSTACK));
	for (double end = OPENED(MPI_Wtime)() + 0.05; OPENED(MPI_Wtime)() < end;)
		;
	OPENED(MPI_Barrier)(WORLD);
	sigaction(SIGALRM, NULL, &action);
	CHECK(action.sa_flags & SA_ONSTACK && action.sa_handler == ignore);
	return OPENED(MPI_Finalize)();
}
