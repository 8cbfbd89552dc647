/* The commonest calls, answered without Go where that changes nothing. A call into Go takes
 * longer than sending a short message. A shortcut reports no error: whatever is unusual goes to Go. */
#include <setjmp.h>
#include <signal.h>

#include "front.h"

struct gompi_shortcuts gompi_shortcuts = {.deferred_count = GOMPI_NOT_DEFERRING};

/* The arguments of MPI_Send, MPI_Isend and MPI_Irecv. */
enum { BUFFER, COUNT, DATATYPE, RANK, TAG, COMM, REQUEST };

/* As in package binding, which takes an address in the first page for a null pointer. */
enum { MAX_TAG = (1 << 30) - 1, FIRST_ADDRESS = 4096 };

static bool is_address(intptr_t argument)
{
	return argument >= FIRST_ADDRESS && argument != (intptr_t)MPI_IN_PLACE;
}

/* Returns the thread's record, unless it has none or its call is not one to cut short. */
static struct gompi_thread *ordinary_caller(int language)
{
	struct gompi_thread *thread = gompi_self;
	return thread && !thread->site && !gompi_forked && language != GOMPI_FORTRAN_SCATTERED ? thread : NULL;
}

static const struct gompi_plain_type *plain_type(intptr_t handle)
{
	const struct gompi_plain_type *type = gompi_plain_type(&gompi_shortcuts, handle);
	return type->handle ? type : NULL;
}

static void store_request(const intptr_t *args, int language, intptr_t request)
{
	if (language == GOMPI_C)
		*(MPI_Request *)args[REQUEST] = (MPI_Request)request;
	else
		*(int *)args[REQUEST] = (int)request;
}

void gompi_leave_shortcut(const sigset_t *mask)
{
	struct gompi_thread *thread = gompi_self;
	if (!thread || !thread->on_fault)
		return;
	pthread_sigmask(SIG_SETMASK, mask, NULL);
	siglongjmp(*(sigjmp_buf *)thread->on_fault, 1);
}

/* A bad buffer makes this return false, so that Go finds the fault again and names the call. */
__attribute__((noinline)) static bool write_guarded(struct gompi_thread *thread, struct lease *lease, const struct leased_message *message)
{
	sigjmp_buf on_fault;
	if (sigsetjmp(on_fault, 0)) {
		lease_abandon_write(lease);
		return false;
	}
	__atomic_store_n(&thread->on_fault, (uintptr_t)&on_fault, __ATOMIC_RELAXED);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return lease_write(lease, message);
}

static bool send_by_lease(int function, int language, const intptr_t *args, void *caller)
{
	struct lease *lease = &gompi_shortcuts.leases[(uintptr_t)(args[COMM] ^ args[RANK]) % GOMPI_LEASES];
	const struct gompi_plain_type *type = plain_type(args[DATATYPE]);
	const uintptr_t count = args[COUNT];
	if (!type || count > GOMPI_LONGEST_LEASED || count * type->size > GOMPI_LONGEST_LEASED || (uintptr_t)args[TAG] > MAX_TAG)
		return false;
	struct gompi_thread *thread = ordinary_caller(language);
	if (!thread || (count > 0 && !is_address(args[BUFFER])))
		return false;

	const struct leased_message message = {args[TAG], type->code, type->width, count * type->size, (const void *)args[BUFFER]};
	bool sent = false, sleeps = false;
	int peer = 0;
	__atomic_store_n(&thread->site, gompi_site(function, caller), __ATOMIC_RELAXED); /* a signal handler's call must not wait for the lease */
	if (lease_take(lease)) {
		sent = lease->comm == args[COMM] && lease->rank == args[RANK] && write_guarded(thread, lease, &message);
		thread->on_fault = 0;
		sleeps = sent && lease_peer_sleeps(lease);
		peer = lease->peer;
		lease_put_back(lease);
	}
	if (sleeps)
		gompi_wake_sleeper(peer);
	__atomic_store_n(&thread->site, 0, __ATOMIC_RELAXED);
	return sent;
}

int gompi_call_Send(int function, int language, const intptr_t *args, void *caller)
{
	return send_by_lease(function, language, args, caller) ? MPI_SUCCESS : gompi_call(function, language, args, caller);
}

int gompi_call_Isend(int function, int language, const intptr_t *args, void *caller)
{
	if (!is_address(args[REQUEST]) || !send_by_lease(function, language, args, caller))
		return gompi_call(function, language, args, caller);
	store_request(args, language, gompi_shortcuts.already_sent);
	return MPI_SUCCESS;
}

static bool is_plain_receive(const intptr_t *args)
{
	return args[COMM] == gompi_shortcuts.deferring_comm && (uintptr_t)args[COUNT] <= INT32_MAX &&
		((uintptr_t)args[RANK] < (uintptr_t)gompi_shortcuts.deferring_ranks || args[RANK] == MPI_ANY_SOURCE) &&
		((uintptr_t)args[TAG] <= MAX_TAG || args[TAG] == MPI_ANY_TAG) && is_address(args[BUFFER]) && is_address(args[REQUEST]);
}

int gompi_call_Irecv(int function, int language, const intptr_t *args, void *caller)
{
	struct gompi_shortcuts *s = &gompi_shortcuts;
	int count = __atomic_load_n(&s->deferred_count, __ATOMIC_ACQUIRE);
	if ((unsigned)count >= GOMPI_DEFERRED || s->deferring_thread != ordinary_caller(language) || !is_plain_receive(args))
		return gompi_call(function, language, args, caller);
	const struct gompi_plain_type *type = plain_type(args[DATATYPE]);
	if (!type)
		return gompi_call(function, language, args, caller);

	struct gompi_deferred_receive *r = &s->deferred[count];
	const intptr_t request = r->request;
	r->site = gompi_site(function, caller);
	r->buffer = args[BUFFER];
	r->bytes = args[COUNT] * type->size;
	r->code = type->code;
	r->width = type->width;
	r->source = args[RANK];
	r->tag = args[TAG];
	if (!__atomic_compare_exchange_n(&s->deferred_count, &count, count + 1, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		return gompi_call(function, language, args, caller);
	store_request(args, language, request);
	return MPI_SUCCESS;
}

/* Returns what is known of a query's communicator. It is a copy, since another thread's MPI_Comm_free clears every size. */
static struct gompi_known_comm known_comm(int language, const intptr_t *args)
{
	const uintptr_t made = args[0] - gompi_shortcuts.first_comm;
	if (!ordinary_caller(language) || !is_address(args[1]) || (args[0] != (intptr_t)MPI_COMM_WORLD && made >= GOMPI_KNOWN_COMMS - 1))
		return (struct gompi_known_comm){0};
	const struct gompi_known_comm *comm = &gompi_shortcuts.comms[args[0] == (intptr_t)MPI_COMM_WORLD ? 0 : made + 1];
	const int size = __atomic_load_n(&comm->size, __ATOMIC_ACQUIRE);
	return (struct gompi_known_comm){.rank = comm->rank, .size = size};
}

int gompi_call_Comm_rank(int function, int language, const intptr_t *args, void *caller)
{
	const struct gompi_known_comm comm = known_comm(language, args);
	if (comm.size == 0)
		return gompi_call(function, language, args, caller);
	*(int *)args[1] = comm.rank;
	return MPI_SUCCESS;
}

int gompi_call_Comm_size(int function, int language, const intptr_t *args, void *caller)
{
	const struct gompi_known_comm comm = known_comm(language, args);
	if (comm.size == 0)
		return gompi_call(function, language, args, caller);
	*(int *)args[1] = comm.size;
	return MPI_SUCCESS;
}
