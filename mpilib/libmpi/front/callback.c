/* The way from Go into a function of the program's. An exception cannot unwind Go's
 * frames, so it is stopped here, and gompi_call raises it again once Go has returned. */
#include <setjmp.h>
#include <unwind.h>

#include "front.h"

typedef int callback_function(intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t);

/* The unwinder asks this about the frame of catching_call. It is C's catch (...), which needs no C++ library. */
__attribute__((used)) _Unwind_Reason_Code gompi_catch_all(int version, _Unwind_Action actions,
	_Unwind_Exception_Class kind, struct _Unwind_Exception *exception, struct _Unwind_Context *context)
{
	(void)version;
	(void)kind;
	(void)context;
	if (actions & _UA_FORCE_UNWIND) /* the thread is ending */
		return _URC_CONTINUE_UNWIND;
	if (actions & _UA_SEARCH_PHASE)
		return _URC_HANDLER_FOUND;
	if (gompi_self->exception) /* the call has one already, and was cleaning up */
		_Unwind_DeleteException(exception);
	else
		gompi_self->exception = (uintptr_t)exception;
	_longjmp(*(jmp_buf *)gompi_self->callback, 1);
}

/* A callee ignores the arguments that it does not declare. */
__attribute__((noinline)) static int catching_call(callback_function *function, const intptr_t *a)
{
	int result = function(a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
	__asm__ volatile(".cfi_personality 0x1b, gompi_catch_all"); /* 0x1b: by an offset of four bytes */
	return result;
}

/* The C library calls a routine that is registered so when a longjmp passes its buffer. No header declares them. */
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*routine)(void *), void *argument);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *buffer, int execute);

enum { JUMPED_OUT = 1 }; /* in place of a thread's callback */

static void note_jump(void *thread)
{
	((struct gompi_thread *)thread)->callback = JUMPED_OUT;
}

static void refuse_jump(const struct gompi_thread *thread)
{
	if (thread->callback == JUMPED_OUT)
		gompi_exit("the program has left an operator or another callback by longjmp, so its MPI call cannot end; return from it instead");
}

int gompi_call_back(uintptr_t function, const intptr_t *args)
{
	jmp_buf caught;
	struct _pthread_cleanup_buffer on_jump;
	volatile int result = MPI_ERR_OTHER;
	_pthread_cleanup_push(&on_jump, note_jump, gompi_self);
	gompi_self->callback = (uintptr_t)&caught;
	if (_setjmp(caught) == 0)
		result = catching_call((callback_function *)function, args);
	_pthread_cleanup_pop(&on_jump, 0);
	refuse_jump(gompi_self); /* out of an inner callback, into this one */
	gompi_self->callback = 0;
	return result;
}

void gompi_check_nested_call(const struct gompi_thread *thread)
{
	if (!thread->callback)
		gompi_exit("a signal handler has interrupted an MPI call and makes another; only MPI_Abort may be called there");
	refuse_jump(thread);
}

void gompi_rethrow(uintptr_t exception)
{
	_Unwind_RaiseException((struct _Unwind_Exception *)exception);
	gompi_exit("a callback has thrown an exception, and nothing catches it");
}
