/*
 * Has one process tell the user why a node's tasks got no answer from gompid.
 *
 * An eventfd counts how far gompid came. Reading it empties it, so it is also a lock: tasks that
 * fail take turns, and none exits, which could end the step, before the first has spoken.
 */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "shim.h"

enum {
	NOT_RUNNING = 1,
	SERVING = 2, /* gompid adds 1 */
	EXPLAINED = 3, /* or more: gompid adds 2 */
	VERDICT_MS = 3000, /* for the head, which names all the servers that died, to end the step */
};

int progress_prepare(void)
{
	stepd.progress = eventfd(NOT_RUNNING, EFD_CLOEXEC | EFD_NONBLOCK);
	return stepd.progress < 0 ? errno : 0;
}

static bool gompid_is_gone(int error)
{
	return error == ECONNRESET || error == EPIPE;
}

void say_cannot_start(int error)
{
	char host[256] = "";

	gethostname(host, sizeof(host) - 1);
	slurm_spank_log("gompi: cannot start " GOMPID_PATH " on %s: %s; check the installation there with gompi doctor", host,
			gompid_is_gone(error) ? "it exited at once" : strerror(error));
}

static void say_died(void)
{
	char host[256] = "";

	gethostname(host, sizeof(host) - 1);
	slurm_spank_log("gompi: gompid on %s died while its tasks were starting: it was killed or ran out of memory; see slurmd.log there",
			host);
}

void explain_once(int error)
{
	eventfd_t progress = EXPLAINED;

	while (await_fd(stepd.progress, POLLIN, 2 * VERDICT_MS) && eventfd_read(stepd.progress, &progress) < 0 && errno == EAGAIN)
		continue;
	if (progress == SERVING && gompid_is_gone(error)) {
		await_fd(-1, 0, VERDICT_MS); /* the head says nothing until a rank has called init */
		say_died();
	} else if (progress < EXPLAINED) {
		say_cannot_start(error);
	}
	eventfd_write(stepd.progress, EXPLAINED);
}
