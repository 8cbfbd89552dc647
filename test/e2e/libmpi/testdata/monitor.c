/* Only Go's monitor thread gets a long timer slack. Run it alone. */
#define _GNU_SOURCE
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

static long usual_slack;
static _Atomic int slackened, slackened_thread;

/* The library calls this one. Asking the kernel for another thread's slack needs a capability. */
int prctl(int option, ...)
{
	va_list args;
	va_start(args, option);
	long value = va_arg(args, long);
	va_end(args);
	if (option == PR_SET_TIMERSLACK && value > usual_slack) {
		slackened++;
		slackened_thread = gettid();
	}
	return (int)syscall(SYS_prctl, option, value, 0L, 0L, 0L);
}

/* Go's other threads wait on a futex or for descriptors. */
static int is_in_nanosleep(int thread)
{
	char path[64];
	int call = -1;
	snprintf(path, sizeof path, "/proc/self/task/%d/syscall", thread);
	FILE *file = fopen(path, "r");
	CHECK(file);
	int is_blocked = fscanf(file, "%d", &call) == 1;
	fclose(file);
	return is_blocked && call == SYS_nanosleep;
}

int main(void)
{
	usual_slack = prctl(PR_GET_TIMERSLACK, 0L);
	start();
	const double deadline = MPI_Wtime() + 30;
	while (!slackened_thread || !is_in_nanosleep(slackened_thread)) {
		CHECK(MPI_Wtime() < deadline);
		MPI_Barrier(WORLD); /* which keeps the monitor awake */
	}
	CHECK(slackened == 1 && prctl(PR_GET_TIMERSLACK, 0L) == usual_slack);
	return finish();
}
