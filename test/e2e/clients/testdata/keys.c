/* A plain libpmix client that prints the job's maps or the rank's locality, or checks group information. */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MUST(call) \
	do { \
		pmix_status_t rc = (call); \
		if (rc != PMIX_SUCCESS) { \
			fprintf(stderr, "rank %u, line %d: %s\n", self.rank, __LINE__, PMIx_Error_string(rc)); \
			exit(1); \
		} \
	} while (0)

static pmix_proc_t self, all;

static pmix_status_t try_get(pmix_rank_t rank, const char *key, pmix_info_t *qualifier, pmix_value_t **value)
{
	pmix_proc_t owner = self;
	pmix_key_t padded = "";

	owner.rank = rank;
	strcpy(padded, key);
	return PMIx_Get(&owner, padded, qualifier, qualifier != NULL, value);
}

static pmix_value_t *get(pmix_rank_t rank, const char *key)
{
	pmix_value_t *value;

	MUST(try_get(rank, key, NULL, &value));
	return value;
}

/* Open MPI reads such keys from the job info alone. */
static pmix_value_t *given(pmix_rank_t rank, const char *key)
{
	pmix_info_t optional = {0};
	pmix_value_t *value;

	PMIx_Info_load(&optional, PMIX_OPTIONAL, &(bool){true}, PMIX_BOOL);
	return try_get(rank, key, &optional, &value) == PMIX_SUCCESS ? value : NULL;
}

static const char *text(pmix_value_t *value) { return value ? value->data.string : "none"; }

/* MPICH built for PMIx makes these calls in MPI_Init, and Intel MPI the last two. */
static void maps(void)
{
	char *nodes;

	printf("%s", text(get(PMIX_RANK_WILDCARD, PMIX_ANL_MAP)));
	MUST(PMIx_Resolve_nodes(self.nspace, &nodes));
	for (char *node = strtok(nodes, ","); node; node = strtok(NULL, ",")) {
		pmix_proc_t *peers;
		size_t count;

		MUST(PMIx_Resolve_peers(node, self.nspace, &peers, &count));
		printf(" %s", node);
		for (size_t i = 0; i < count; i++)
			printf(":%u", peers[i].rank);
	}
	printf(" %s %s\n", text(get(PMIX_RANK_WILDCARD, PMIX_NODE_MAP)), text(get(PMIX_RANK_WILDCARD, PMIX_PROC_MAP)));

	printf("rank %u: %zu here, spawned %d, restarts %u, directory %d, %s in %s\n", self.rank,
	       get(PMIX_RANK_WILDCARD, PMIX_LOCAL_PROCS)->data.darray->size, get(self.rank, PMIX_SPAWNED)->data.flag,
	       get(self.rank, PMIX_REINCARNATION)->data.uint32, access(text(given(self.rank, PMIX_PROCDIR)), W_OK) == 0,
	       text(given(PMIX_RANK_WILDCARD, PMIX_APP_ARGV)), text(given(PMIX_RANK_WILDCARD, PMIX_WDIR)));
}

static void locality(void)
{
	for (pmix_rank_t rank = 0; rank < get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE)->data.uint32; rank++)
		printf("rank %u sees %u on %s at %s\n", self.rank, rank, text(given(rank, PMIX_CPUSET)),
		       text(given(rank, PMIX_LOCALITY_STRING)));
}

/* As Open MPI 6 makes a communicator. Debian's header lacks the names of these keys. */
static size_t construct(size_t local_id)
{
	pmix_info_t brought = {0}, directives[2] = {0}, *results;
	pmix_data_array_t list = {.type = PMIX_INFO, .size = 1, .array = &brought};
	size_t count, context = 0;

	PMIx_Info_load(&brought, "pmix.grp.lclid", &local_id, PMIX_SIZE);
	PMIx_Info_load(&directives[0], PMIX_GROUP_ASSIGN_CONTEXT_ID, &(bool){true}, PMIX_BOOL);
	PMIx_Info_load(&directives[1], "pmix.grp.info", &list, PMIX_DATA_ARRAY);
	MUST(PMIx_Group_construct("tag", &all, 1, directives, 2, &results, &count));
	for (size_t i = 0; i < count; i++)
		if (strcmp(results[i].key, PMIX_GROUP_CONTEXT_ID) == 0)
			context = results[i].value.data.size;
	MUST(PMIx_Group_destruct("tag", NULL, 0));
	return context;
}

static void groups(void)
{
	size_t contexts[2];

	contexts[0] = construct(10 + self.rank);
	contexts[1] = construct(20 + self.rank);
	printf("ids");
	for (int i = 0; i < 2; i++) {
		for (pmix_rank_t rank = 0; rank < get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE)->data.uint32; rank++) {
			pmix_info_t context = {0};
			pmix_value_t *id;

			PMIx_Info_load(&context, PMIX_GROUP_CONTEXT_ID, &contexts[i], PMIX_SIZE);
			PMIX_INFO_SET_QUALIFIER(&context);
			MUST(try_get(rank, "pmix.grp.lclid", &context, &id));
			printf(" %zu", id->data.size);
		}
	}
	printf("\n");
}

int main(int argc, char **argv)
{
	MUST(PMIx_Init(&self, NULL, 0));
	all = self;
	all.rank = PMIX_RANK_WILDCARD;
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "maps") == 0)
			maps();
		else if (strcmp(argv[i], "groups") == 0)
			groups();
		else
			locality();
	}
	fflush(stdout);
	MUST(PMIx_Finalize(NULL, 0));
	return 0;
}
