/* Prints test vectors as packed by the real libpmix. vectors.txt says how to run it. */
#include <pmix.h>
#include <pmix_server.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static const char *format;

static void show(const char *name, void *data, int count, pmix_data_type_t type)
{
	pmix_data_buffer_t buffer = {0};

	if (PMIx_Data_pack(NULL, &buffer, data, count, type) != PMIX_SUCCESS) {
		fprintf(stderr, "cannot pack %s\n", name);
		exit(1);
	}
	printf("%s %s ", format, name);
	for (size_t i = 0; i < buffer.bytes_used; i++)
		printf("%02x", (unsigned char)buffer.base_ptr[i]);
	printf("\n");
}

#define VALUE(name, code, member, ...) \
	show(name, &(pmix_value_t){.type = code, .data.member = __VA_ARGS__}, 1, PMIX_VALUE)

int main(int argc, char **argv)
{
	pmix_proc_t proc = {"job", PMIX_RANK_WILDCARD};
	pmix_info_t info = {"k", PMIX_INFO_REQD, {.type = PMIX_UINT16, .data.uint16 = 300}};
	size_t sizes[] = {1, 128};
	char *args[] = {"a", "b c", NULL}, *env[] = {"X=1", NULL};

	if (argc != 2 || PMIx_server_init(NULL, NULL, 0) != PMIX_SUCCESS)
		return 1;
	format = argv[1];
	VALUE("bool", PMIX_BOOL, flag, true);
	VALUE("string", PMIX_STRING, string, "hi");
	VALUE("size", PMIX_SIZE, size, 300);
	VALUE("pid", PMIX_PID, pid, 4242);
	VALUE("int", PMIX_INT, integer, -2);
	VALUE("uint", PMIX_UINT, uint, 7);
	VALUE("int8", PMIX_INT8, int8, -128);
	VALUE("int16", PMIX_INT16, int16, -300);
	VALUE("int64", PMIX_INT64, int64, INT64_MIN);
	VALUE("uint64", PMIX_UINT64, uint64, UINT64_MAX);
	VALUE("double", PMIX_DOUBLE, dval, 1.5);
	VALUE("timeval", PMIX_TIMEVAL, tv, {3, 4});
	VALUE("time", PMIX_TIME, time, 1000);
	VALUE("status", PMIX_STATUS, status, -46);
	VALUE("proc", PMIX_PROC, proc, &proc);
	VALUE("bytes", PMIX_BYTE_OBJECT, bo, {"\1\2", 2});
	VALUE("envar", PMIX_ENVAR, envar, {"N", "v", ':'});
	VALUE("sizes", PMIX_DATA_ARRAY, darray, &(pmix_data_array_t){PMIX_SIZE, 2, sizes});
	VALUE("infos", PMIX_DATA_ARRAY, darray, &(pmix_data_array_t){PMIX_INFO, 1, &info});
	show("info", &info, 1, PMIX_INFO);
	show("pdata", &(pmix_pdata_t){proc, "k", info.value}, 1, PMIX_PDATA);
	show("app", &(pmix_app_t){"a", args, env, "/", 3, &info, 1}, 1, PMIX_APP);
	show("query", &(pmix_query_t){args, &info, 1}, 1, PMIX_QUERY);
	return PMIx_server_finalize() != PMIX_SUCCESS;
}
