/* Writing to a peer's mailbox from C, under a lease. It does what ring.put and Send do in Go. */
#ifndef GOMPI_LEASE_H
#define GOMPI_LEASE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { LEASE_CLOSED, LEASE_OPEN, LEASE_WRITING };
enum { RING_SLOT = 64, RING_INLINE = 16, RING_MAX_FAST_PAYLOAD = 448, RING_WRITE_AHEAD = 8 * RING_SLOT };

struct frame_header {
	uint64_t context, stamp;
	int32_t source, tag;
	uint32_t type, width, length;
	uint8_t kind, lane;
	uint16_t sequence;
};

struct ring_slot {
	uint32_t mark, sender;
	struct frame_header header;
	char short_payload[RING_INLINE];
};

/* transport.LeasedRing */
struct leased_ring {
	char *data;
	const uint64_t *consumed;
	uint64_t size, position, known;
};

/* transport.Lease */
struct lease {
	uint32_t state;
	int32_t peer;
	int64_t comm, rank;

	struct frame_header header;
	int64_t credit, overhead;

	uint64_t sender;
	const uint32_t *sleep;
	struct leased_ring fast, inbox;

	uint64_t *inbox_position;
	uint32_t *inbox_writer;
	int64_t inbox_longest, string_move_from;
};

struct leased_message {
	int32_t tag;
	uint32_t type, width, length;
	const void *payload;
};

static inline void will_write(const void *line)
{
#ifdef __x86_64__
	__asm__("prefetchw %0" : : "m"(*(const char *)line)); /* which compilers do not use unasked */
#else
	__builtin_prefetch(line, 1);
#endif
}

/* For the reason that cache.Overwrite gives. The C library chooses its instructions for a destination that is cached. */
static inline void move_string(void *to, const void *from, size_t length)
{
#ifdef __x86_64__
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(length) : : "memory");
#else
	memcpy(to, from, length);
#endif
}

/* Only the thread that has taken a lease may use its other fields, until it puts it back. */
static inline bool lease_take(struct lease *l)
{
	uint32_t open = LEASE_OPEN;
	return __atomic_load_n(&l->state, __ATOMIC_RELAXED) == open &&
		__atomic_compare_exchange_n(&l->state, &open, LEASE_WRITING, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static inline void lease_put_back(struct lease *l)
{
	__atomic_store_n(&l->state, LEASE_OPEN, __ATOMIC_RELEASE);
}

static inline struct ring_slot *slot_at(const struct leased_ring *r, uint64_t position)
{
	return (struct ring_slot *)(r->data + (position & (r->size - 1)));
}

static inline uint32_t mark_of(uint64_t position)
{
	return (uint32_t)(position / RING_SLOT) | UINT32_C(1) << 31;
}

/* Writes a frame, unless there is no room. */
static inline bool ring_put(struct leased_ring *r, const struct lease *l, const struct leased_message *m)
{
	const bool is_inline = m->length <= RING_INLINE;
	const uint64_t next = r->position + RING_SLOT + (is_inline ? 0 : (m->length + RING_SLOT - 1) / RING_SLOT * RING_SLOT);
	if (next + RING_SLOT - r->known > r->size)
		r->known = __atomic_load_n(r->consumed, __ATOMIC_ACQUIRE);
	if (next + RING_SLOT - r->known > r->size)
		return false;

	struct ring_slot *slot = slot_at(r, r->position), *after = slot_at(r, next);
	if (__atomic_load_n(&after->mark, __ATOMIC_RELAXED) == mark_of(next))
		__atomic_store_n(&after->mark, 0, __ATOMIC_RELAXED);
	if (m->length == 8)
		memcpy(slot->short_payload, m->payload, 8);
	else if (m->length >= l->string_move_from)
		move_string(slot + 1, m->payload, m->length);
	else if (m->length > 0)
		memcpy(is_inline ? slot->short_payload : (char *)(slot + 1), m->payload, m->length);
	const struct frame_header *h = &l->header;
	slot->sender = (uint32_t)l->sender;
	slot->header = (struct frame_header){h->context, h->stamp, h->source, m->tag, m->type, m->width, m->length, h->kind, h->lane, h->sequence};
	__atomic_store_n(&slot->mark, mark_of(r->position), __ATOMIC_SEQ_CST);

	r->position = next;
	if (m->length <= RING_MAX_FAST_PAYLOAD && next + RING_WRITE_AHEAD - r->known < r->size) {
		will_write(slot_at(r, next + RING_WRITE_AHEAD));
		if (!is_inline)
			will_write(slot_at(r, next + RING_WRITE_AHEAD - RING_SLOT));
	}
	return true;
}

static inline bool inbox_put(struct lease *l, const struct leased_message *m)
{
	uint32_t unlocked = 0;
	if (m->length > l->inbox_longest)
		return false;
	if (!__atomic_compare_exchange_n(l->inbox_writer, &unlocked, (uint32_t)l->sender + 1, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
		return false;
	l->inbox.position = __atomic_load_n(l->inbox_position, __ATOMIC_RELAXED);
	const bool written = ring_put(&l->inbox, l, m);
	__atomic_store_n(l->inbox_position, l->inbox.position, __ATOMIC_RELEASE);
	__atomic_store_n(l->inbox_writer, 0, __ATOMIC_RELEASE);
	return written;
}

/* Sends a message, or does nothing and returns false. */
static inline bool lease_write(struct lease *l, const struct leased_message *m)
{
	const int64_t cost = m->length + l->overhead;
	if (l->credit < cost)
		return false;
	const bool written = m->length <= RING_MAX_FAST_PAYLOAD ? l->fast.data && ring_put(&l->fast, l, m) : inbox_put(l, m);
	if (written) {
		l->header.sequence++;
		l->credit -= cost;
	}
	return written;
}

/* Undoes a lease_write that a fault in its payload has ended. */
static inline void lease_abandon_write(struct lease *l)
{
	if (__atomic_load_n(l->inbox_writer, __ATOMIC_RELAXED) == l->sender + 1)
		__atomic_store_n(l->inbox_writer, 0, __ATOMIC_RELEASE);
}

/* It follows a write, for the reason that doorbell.go gives. */
static inline bool lease_peer_sleeps(const struct lease *l)
{
	return __atomic_load_n(l->sleep, __ATOMIC_SEQ_CST) != 0;
}

#endif
