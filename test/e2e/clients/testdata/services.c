/* A plain libpmix client that uses each of the server's services. Run it with two ranks on each of n1 and n2. */
#include <pmix.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) \
	do { \
		if (!(condition)) { \
			fprintf(stderr, "rank %u, line %d: %s (last status %d)\n", self.rank, __LINE__, #condition, rc); \
			exit(1); \
		} \
	} while (0)
#define MUST(call) EXPECT((rc = (call)) == PMIX_SUCCESS)

enum { BIG = 100000, EVENT = PMIX_EXTERNAL_ERR_BASE - 7 };

static pmix_proc_t self, all;
static pmix_status_t rc;
static uint32_t size;
static sem_t heard;
static pmix_rank_t event_source;

static pmix_info_t info(const char *key, const void *data, pmix_data_type_t type)
{
	pmix_info_t made = {0};

	PMIx_Info_load(&made, key, data, type);
	return made;
}

static pmix_value_t *get(pmix_rank_t rank, const char *key)
{
	pmix_proc_t owner = self;
	pmix_key_t padded = "";
	pmix_value_t *value = NULL;

	owner.rank = rank;
	strcpy(padded, key);
	rc = PMIx_Get(&owner, padded, NULL, 0, &value);
	return value;
}

static void put(const char *key, char *text)
{
	pmix_value_t value = {.type = PMIX_STRING, .data.string = text};
	pmix_key_t padded = "";

	strcpy(padded, key);
	MUST(PMIx_Put(PMIX_GLOBAL, padded, &value));
	MUST(PMIx_Commit());
}

static void exchange(void)
{
	static char big[BIG + 1]; /* long enough for libpmix to compress */
	pmix_info_t collect = info(PMIX_COLLECT_DATA, &(bool){true}, PMIX_BOOL);
	pmix_value_t *value;

	memset(big, 'a' + self.rank, BIG);
	put("big", big);
	for (uint32_t rank = 0; rank < size; rank++) { /* on demand, with no fence */
		if (rank == self.rank) /* libpmix 6 gives back its own value still compressed */
			continue;
		EXPECT((value = get(rank, "big")) && strlen(value->data.string) == BIG);
		EXPECT(value->data.string[BIG - 1] == (char)('a' + rank));
	}
	put("later", big + BIG - 1);
	MUST(PMIx_Fence(&all, 1, &collect, 1));
	for (uint32_t rank = 0; rank < size; rank++) {
		EXPECT((value = get(rank, "later")) && value->data.string[0] == (char)('a' + rank));
		EXPECT((value = get(rank, PMIX_HOSTNAME)) && value->data.string[1] == (char)('1' + rank / 2));
	}
	EXPECT(!get(size - 1 - self.rank, "absent") && rc == PMIX_ERR_NOT_FOUND);
}

static void names(void)
{
	pmix_info_t entry = info("harbour", "pier 4", PMIX_STRING);
	pmix_info_t wait = info(PMIX_WAIT, &(bool){true}, PMIX_BOOL);
	pmix_pdata_t found = {.key = "harbour"};

	if (self.rank == size - 1) {
		MUST(PMIx_Publish(&entry, 1));
		EXPECT((rc = PMIx_Publish(&entry, 1)) == PMIX_ERR_DUPLICATE_KEY);
	}
	MUST(PMIx_Lookup(&found, 1, &wait, 1));
	EXPECT(strcmp(found.value.data.string, "pier 4") == 0 && found.proc.rank == size - 1);
	MUST(PMIx_Fence(&all, 1, NULL, 0));
	if (self.rank == size - 1) {
		MUST(PMIx_Unpublish((char *[]){"harbour", NULL}, NULL, 0));
		EXPECT((rc = PMIx_Lookup(&found, 1, NULL, 0)) == PMIX_ERR_NOT_FOUND);
	}
}

static void on_event(size_t id, pmix_status_t code, const pmix_proc_t *source, pmix_info_t infos[], size_t count,
		     pmix_info_t results[], size_t result_count, pmix_event_notification_cbfunc_fn_t done, void *arg)
{
	(void)id, (void)code, (void)infos, (void)count, (void)results, (void)result_count;
	event_source = source->rank;
	done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, arg);
	sem_post(&heard);
}

static void events(void)
{
	pmix_status_t code = EVENT;

	sem_init(&heard, 0, 0);
	EXPECT((rc = PMIx_Register_event_handler(&code, 1, NULL, 0, on_event, NULL, NULL)) >= 0);
	if (self.rank == 0) {
		MUST(PMIx_Notify_event(EVENT, &self, PMIX_RANGE_NAMESPACE, NULL, 0, NULL, NULL));
		return;
	}
	EXPECT(sem_wait(&heard) == 0 && event_source == 0);
}

static void groups(void)
{
	pmix_info_t assign = info(PMIX_GROUP_ASSIGN_CONTEXT_ID, &(bool){true}, PMIX_BOOL), *results;
	pmix_proc_t ends[] = {self, self};
	size_t count, id = 0;
	char text[32];

	ends[0].rank = 0, ends[1].rank = size - 1;
	if (self.rank != 0 && self.rank != size - 1)
		return;
	MUST(PMIx_Group_construct("ends", ends, 2, &assign, 1, &results, &count));
	for (size_t i = 0; i < count; i++)
		if (strcmp(results[i].key, PMIX_GROUP_CONTEXT_ID) == 0)
			id = results[i].value.data.size;
	EXPECT(id != 0);
	snprintf(text, sizeof text, "%zu", id);
	put("context", text);
	MUST(PMIx_Fence(ends, 2, NULL, 0));
	pmix_value_t *theirs = get(size - 1 - self.rank, "context");
	EXPECT(theirs && strcmp(theirs->data.string, text) == 0);
	MUST(PMIx_Group_destruct("ends", NULL, 0));
}

static void control(void)
{
	pmix_query_t query = {.keys = (char *[]){PMIX_QUERY_NAMESPACES, NULL}};
	pmix_info_t *results, directive;
	size_t count;
	char path[64];
	FILE *file;

	MUST(PMIx_Query_info(&query, 1, &results, &count));
	EXPECT(count == 1 && strcmp(results[0].value.data.string, self.nspace) == 0);

	snprintf(path, sizeof path, "/dev/shm/segment.%u", self.rank);
	EXPECT((file = fopen(path, "w")) && fclose(file) == 0);
	directive = info(PMIX_REGISTER_CLEANUP, path, PMIX_STRING);
	MUST(PMIx_Job_control(&self, 1, &directive, 1, &results, &count));

	directive = info(PMIX_ALLOC_NUM_NODES, &(uint64_t){1}, PMIX_UINT64);
	rc = PMIx_Allocation_request(PMIX_ALLOC_EXTEND, &directive, 1, &results, &count);
	EXPECT(rc == PMIX_ERR_NOT_SUPPORTED);
}

int main(void)
{
	pmix_value_t *value;

	MUST(PMIx_Init(&self, NULL, 0));
	all = self, all.rank = PMIX_RANK_WILDCARD;
	EXPECT((value = get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE)));
	size = value->data.uint32;
	exchange();
	names();
	events();
	groups();
	control();
	MUST(PMIx_Fence(&all, 1, NULL, 0));
	printf("rank %u of %u passed\n", self.rank, size);
	MUST(PMIx_Finalize(NULL, 0));
	return 0;
}
