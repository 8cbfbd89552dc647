/* What Go tells a front, so that it can answer the commonest calls by itself. See front/shortcuts.c. */
#ifndef GOMPI_SHORTCUTS_H
#define GOMPI_SHORTCUTS_H

#include <stdint.h>

#include "../../../internal/transport/shm/lease.h"

enum { GOMPI_PLAIN_TYPES = 256, GOMPI_KNOWN_COMMS = 64, GOMPI_LEASES = 64, GOMPI_DEFERRED = 64, GOMPI_NOT_DEFERRING = -1 };

enum { GOMPI_LONGEST_LEASED = 16 << 10 }; /* a longer copy hides the cost of a call into Go */

/* A predefined datatype with no gaps. */
struct gompi_plain_type {
	intptr_t handle; /* 0 in an unused entry */
	uint32_t size;
	uint32_t code, width; /* in a frame's header */
};

struct gompi_known_comm {
	int rank, size; /* the size is 0 while they are unknown */
};

struct gompi_deferred_receive {
	intptr_t request; /* Go sets it beforehand */
	uint64_t site;
	intptr_t buffer, bytes, source, tag;
	uint32_t code, width;
};

struct gompi_shortcuts {
	struct gompi_plain_type plain_types[GOMPI_PLAIN_TYPES];
	intptr_t first_comm;                              /* the handle of the first communicator that is made */
	struct gompi_known_comm comms[GOMPI_KNOWN_COMMS]; /* the world, and then those from first_comm on */

	struct lease leases[GOMPI_LEASES];
	intptr_t already_sent; /* the request of a send that is complete */

	/* One thread may defer receives on one communicator. It adds to the count, and Go ends that by an exchange. */
	int deferred_count;
	int deferring_ranks;
	intptr_t deferring_comm;
	const void *deferring_thread;
	struct gompi_deferred_receive deferred[GOMPI_DEFERRED];
};

/* Returns a datatype's entry, or else the unused one where it belongs. A handle is a small number or an address. */
static inline struct gompi_plain_type *gompi_plain_type(struct gompi_shortcuts *s, intptr_t handle)
{
	uint8_t place = (uint64_t)handle * 0x9e3779b97f4a7c15 >> 56;
	while (s->plain_types[place].handle != handle && s->plain_types[place].handle)
		place++;
	return &s->plain_types[place];
}

#endif
