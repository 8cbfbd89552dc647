/* The tool interface, which has no variables, categories, events or sources. Its errors go to no
 * handler. The table gives the one answer of each function that is not here. */
#include "front.h"

/* How many more calls of MPI_T_init_thread there have been than of MPI_T_finalize. */
static int users;

/* A session of performance variables holds nothing, so all have this one's address. */
static char empty_session;

int gompi_tool_answer(int code)
{
	return __atomic_load_n(&users, __ATOMIC_RELAXED) ? code : MPI_T_ERR_NOT_INITIALIZED;
}

EXPORT int PMPI_T_init_thread(int required, int *provided)
{
	if (!provided)
		return MPI_T_ERR_INVALID;
	*provided = required;
	__atomic_add_fetch(&users, 1, __ATOMIC_RELAXED);
	return MPI_SUCCESS;
}
PROFILED(MPI_T_init_thread, PMPI_T_init_thread);

EXPORT int PMPI_T_finalize(void)
{
	int code = gompi_tool_answer(MPI_SUCCESS);
	if (code == MPI_SUCCESS)
		__atomic_sub_fetch(&users, 1, __ATOMIC_RELAXED);
	return code;
}
PROFILED(MPI_T_finalize, PMPI_T_finalize);

static int count_nothing(int *count)
{
	int code = gompi_tool_answer(count ? MPI_SUCCESS : MPI_T_ERR_INVALID);
	if (code == MPI_SUCCESS)
		*count = 0;
	return code;
}

#define DOES(name, target) \
	PROFILED(P##name, target); \
	PROFILED(name, target)

DOES(MPI_T_category_changed, count_nothing);
DOES(MPI_T_category_get_num, count_nothing);
DOES(MPI_T_cvar_get_num, count_nothing);
DOES(MPI_T_event_get_num, count_nothing);
DOES(MPI_T_pvar_get_num, count_nothing);
DOES(MPI_T_source_get_num, count_nothing);

static int answer_in(MPI_T_pvar_session session, int code)
{
	return gompi_tool_answer(session == (MPI_T_pvar_session)&empty_session ? code : MPI_T_ERR_INVALID_SESSION);
}

EXPORT int PMPI_T_pvar_session_create(MPI_T_pvar_session *session)
{
	int code = gompi_tool_answer(session ? MPI_SUCCESS : MPI_T_ERR_INVALID);
	if (code == MPI_SUCCESS)
		*session = (MPI_T_pvar_session)&empty_session;
	return code;
}
PROFILED(MPI_T_pvar_session_create, PMPI_T_pvar_session_create);

EXPORT int PMPI_T_pvar_session_free(MPI_T_pvar_session *session)
{
	int code = session ? answer_in(*session, MPI_SUCCESS) : gompi_tool_answer(MPI_T_ERR_INVALID);
	if (code == MPI_SUCCESS)
		*session = MPI_T_PVAR_SESSION_NULL;
	return code;
}
PROFILED(MPI_T_pvar_session_free, PMPI_T_pvar_session_free);

static int change_variables(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
	return answer_in(session, handle == MPI_T_PVAR_ALL_HANDLES ? MPI_SUCCESS : MPI_T_ERR_INVALID_HANDLE);
}

DOES(MPI_T_pvar_reset, change_variables);
DOES(MPI_T_pvar_start, change_variables);
DOES(MPI_T_pvar_stop, change_variables);
