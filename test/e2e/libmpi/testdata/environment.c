/* What the library says of the process and itself, added errors, hints, and the tool interface. */
#include <limits.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "check.h"

static int has(MPI_Info info, const char *key, const char *wanted)
{
	char value[MPI_MAX_INFO_VAL + 1];
	int flag;
	MPI_Info_get(info, key, MPI_MAX_INFO_VAL, value, &flag);
	return flag && !strcmp(value, wanted);
}

static void info_before_init(void)
{
	char *args[] = {"solver", "-n", "3"};
	MPI_Info info;
	MPI_Info_create_env(3, args, &info);
	CHECK(has(info, "command", "solver") && has(info, "argv", "-n 3"));
	MPI_Info_free(&info);
}

static void info_of_the_process(const char *command)
{
	char text[PATH_MAX];
	struct utsname system;
	uname(&system);
	CHECK(has(MPI_INFO_ENV, "command", command) && has(MPI_INFO_ENV, "thread_level", "MPI_THREAD_SINGLE"));
	CHECK(has(MPI_INFO_ENV, "host", system.nodename) && has(MPI_INFO_ENV, "arch", system.machine));
	CHECK(getcwd(text, sizeof text) && has(MPI_INFO_ENV, "wdir", text));
	sprintf(text, "%d", size);
	CHECK(has(MPI_INFO_ENV, "maxprocs", text));
}

static int asserts(MPI_Comm comm, const char *key, const char *wanted)
{
	MPI_Info info;
	MPI_Comm_get_info(comm, &info);
	int found = has(info, key, wanted);
	MPI_Info_free(&info);
	return found;
}

static void assertions(void)
{
	MPI_Comm hinted, dup;
	MPI_Info info;
	MPI_Info_create(&info);
	MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
	MPI_Info_set(info, "unknown", "true");
	MPI_Comm_dup_with_info(WORLD, info, &hinted);
	CHECK(asserts(hinted, "mpi_assert_no_any_tag", "true") && asserts(hinted, "mpi_assert_exact_length", "false"));
	CHECK(!asserts(hinted, "unknown", "true"));

	MPI_Info_delete(info, "mpi_assert_no_any_tag");
	MPI_Info_set(info, "mpi_assert_exact_length", "true");
	MPI_Comm_set_info(hinted, info);
	CHECK(asserts(hinted, "mpi_assert_no_any_tag", "true") && asserts(hinted, "mpi_assert_exact_length", "true"));
	MPI_Comm_dup(hinted, &dup);
	CHECK(asserts(dup, "mpi_assert_no_any_tag", "false"));
	MPI_Comm_free(&dup);
	MPI_Comm_free(&hinted);
	MPI_Info_free(&info);
}

static void tools(void)
{
	int provided, count = -1, index;
	MPI_T_pvar_session session;
	MPI_T_cvar_handle variable;
	CHECK(MPI_T_cvar_get_num(&count) == MPI_T_ERR_NOT_INITIALIZED);
	CHECK(MPI_T_cvar_get_index("any", &index) == MPI_T_ERR_NOT_INITIALIZED);
	CHECK(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided) == MPI_SUCCESS && provided == MPI_THREAD_MULTIPLE);
	CHECK(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) == MPI_SUCCESS && MPI_T_finalize() == MPI_SUCCESS);
	CHECK(MPI_T_cvar_get_num(&count) == MPI_SUCCESS && count == 0);
	CHECK(MPI_T_cvar_get_num(NULL) == MPI_T_ERR_INVALID);
	CHECK(MPI_T_cvar_get_index("any", &index) == MPI_T_ERR_INVALID_NAME);
	CHECK(MPI_T_cvar_handle_alloc(0, NULL, &variable, &count) == MPI_T_ERR_INVALID_INDEX);
	CHECK(MPI_T_cvar_read(MPI_T_CVAR_HANDLE_NULL, &count) == MPI_T_ERR_INVALID_HANDLE);

	CHECK(MPI_T_pvar_session_create(&session) == MPI_SUCCESS);
	CHECK(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES) == MPI_SUCCESS);
	CHECK(MPI_T_pvar_stop(session, MPI_T_PVAR_HANDLE_NULL) == MPI_T_ERR_INVALID_HANDLE);
	CHECK(MPI_T_pvar_session_free(&session) == MPI_SUCCESS && session == MPI_T_PVAR_SESSION_NULL);
	CHECK(MPI_T_pvar_reset(session, MPI_T_PVAR_ALL_HANDLES) == MPI_T_ERR_INVALID_SESSION);
	CHECK(MPI_T_finalize() == MPI_SUCCESS);
	CHECK(MPI_T_finalize() == MPI_T_ERR_NOT_INITIALIZED);
}

#ifdef MPICH_VERSION
static void mpichs_own(void)
{
	int class, bytes;
	MPI_Add_error_class(&class);
	CHECK(MPIX_Delete_error_class(class) == MPI_SUCCESS);
	FAILS(MPIX_Delete_error_class(class), MPI_ERR_ARG);
	CHECK(MPI_Type_size(MPIX_C_FLOAT16, &bytes) == MPI_SUCCESS && bytes == 2);
}
#endif

#if MPI_VERSION >= 5
static void removed_errors(void)
{
	int class, code, found;
	MPI_Add_error_class(&class);
	MPI_Add_error_code(class, &code);
	MPI_Add_error_string(code, "no luck");
	FAILS(MPI_Remove_error_class(class), MPI_ERR_ARG);
	FAILS(MPI_Remove_error_code(code), MPI_ERR_ARG);
	FAILS(MPI_Remove_error_string(MPI_ERR_TAG), MPI_ERR_ARG);
	CHECK(MPI_Remove_error_string(code) == MPI_SUCCESS);
	FAILS(MPI_Remove_error_class(code), MPI_ERR_ARG);
	CHECK(MPI_Remove_error_code(code) == MPI_SUCCESS);
	FAILS(MPI_Error_class(code, &found), MPI_ERR_ARG);
	CHECK(MPI_Remove_error_class(class) == MPI_SUCCESS);
	FAILS(MPI_Add_error_code(class, &code), MPI_ERR_ARG);
}

static void info_of_the_abi(void)
{
	MPI_Info info;
	MPI_Abi_get_info(&info);
	CHECK(has(info, "mpi_aint_size", "8") && has(info, "mpi_count_size", "8") && has(info, "mpi_offset_size", "8"));
	FAILS(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
	MPI_Info_free(&info);
	MPI_Abi_get_fortran_info(&info);
	CHECK(has(info, "mpi_integer_size", "4") && has(info, "mpi_real8_supported", "true"));
	MPI_Info_free(&info);

	short truth = -1, falsehood = -1;
	int is_set;
	MPI_Abi_get_fortran_booleans(sizeof truth, &truth, &falsehood, &is_set);
	CHECK(is_set && truth == 1 && falsehood == 0);
	FAILS(MPI_Abi_get_fortran_booleans(3, &truth, &falsehood, &is_set), MPI_ERR_ARG);
	FAILS(MPI_Abi_set_fortran_booleans(sizeof truth, &truth, &falsehood), MPI_ERR_ABI);
}

static int size_of_split(int type, const char *key, const char *value)
{
	MPI_Info info;
	MPI_Comm part;
	int members;
	MPI_Info_create(&info);
	MPI_Info_set(info, key, value);
	MPI_Comm_split_type(WORLD, type, 0, info, &part);
	CHECK(MPI_Comm_size(part, &members) == MPI_SUCCESS);
	MPI_Comm_free(&part);
	MPI_Info_free(&info);
	return members;
}

static void resources(void)
{
	MPI_Info info;
	char resource[MPI_MAX_INFO_KEY];
	MPI_Get_hw_resource_info(&info);
	MPI_Info_get_nthkey(info, 0, resource);
	CHECK(has(info, resource, "true"));
	MPI_Info_free(&info);
	int on_node = size_of_split(MPI_COMM_TYPE_SHARED, "unknown", "hint");
	CHECK(size_of_split(MPI_COMM_TYPE_HW_GUIDED, "mpi_hw_resource_type", resource) == on_node);
	CHECK(size_of_split(MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://WORLD") == size);
	CHECK(size_of_split(MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://SELF") == 1);
}
#endif

int main(int argc, char **argv)
{
	CHECK(argc == 1);
	tools();
	info_before_init();
	start();
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	info_of_the_process(argv[0]);
	assertions();
#ifdef MPICH_VERSION
	mpichs_own();
#endif
#if MPI_VERSION >= 5
	removed_errors();
	info_of_the_abi();
	resources();
#endif
	return finish();
}
