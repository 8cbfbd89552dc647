/* Uses every service of Slurm's libpmi2, and reports its rank's place as an MPI program would. */
#include <slurm/pmi2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OK(call) require((call) == PMI2_SUCCESS, #call)

static int rank, size;
static char job[256], value[PMI2_MAX_VALLEN];

static void require(int holds, const char *what)
{
	if (!holds) {
		fprintf(stderr, "rank %d: failed: %s\n", rank, what);
		exit(99);
	}
}

static int get(const char *key)
{
	int length;

	return PMI2_KVS_Get(job, PMI2_ID_NULL, key, value, sizeof value, &length);
}

static void use_store(void)
{
	char key[32], text[32];

	sprintf(key, "key%d", rank);
	sprintf(text, "a=%d; b", rank);
	OK(PMI2_KVS_Put(key, text));
	OK(PMI2_KVS_Fence());
	for (int peer = 0; peer < size; peer++) {
		sprintf(key, "key%d", peer);
		sprintf(text, "a=%d; b", peer);
		OK(get(key));
		require(!strcmp(value, text), "a peer's value");
	}
	require(get("absent") != PMI2_SUCCESS, "an absent key");
}

static void use_ring(void)
{
	char own[16], left[16], right[16];
	int position, count;

	sprintf(own, "%d", rank);
	OK(PMIX_Ring(own, &position, &count, left, right, sizeof left));
	require(position == rank && count == size, "the place in the ring");
	require(atoi(left) == (rank + size - 1) % size && atoi(right) == (rank + 1) % size, "the ring's neighbours");
}

static void use_names(void)
{
	if (rank == 0)
		OK(PMI2_Nameserv_publish("ocean", NULL, "port;1"));
	OK(PMI2_KVS_Fence());
	OK(PMI2_Nameserv_lookup("ocean", NULL, value, sizeof value));
	require(!strcmp(value, "port;1"), "the published port");
	OK(PMI2_KVS_Fence());
	if (rank == 0) {
		OK(PMI2_Nameserv_unpublish("ocean", NULL));
		require(PMI2_Nameserv_lookup("ocean", NULL, value, sizeof value) != PMI2_SUCCESS, "the name to be gone");
	}
}

/* The child publishes what its parent put, which the parent waits for. */
static void spawn(const char *self)
{
	const MPID_Info gift = {.key = "gift", .value = "a;b"}, *gifts[] = {&gift};
	const char *args[] = {"x y"}, **argvs[] = {args};
	int one = 1, error;
	char child[256];

	OK(PMI2_Job_Spawn(1, &self, &one, argvs, &one, NULL, NULL, 1, gifts, child, sizeof child, &error));
	require(strcmp(child, job), "a job of the child's own");
	while (PMI2_Nameserv_lookup("thanks", NULL, value, sizeof value) != PMI2_SUCCESS)
		;
	require(!strcmp(value, "a;b"), "the child's thanks");
	OK(PMI2_Nameserv_publish("bye", NULL, "bye"));
}

static void thank_parent(const char *argument)
{
	require(size == 1 && !strcmp(argument, "x y"), "the child's size and argument");
	OK(get("gift"));
	OK(PMI2_Nameserv_publish("thanks", NULL, value));
	while (PMI2_Nameserv_lookup("bye", NULL, value, sizeof value) != PMI2_SUCCESS)
		;
}

static void report(void)
{
	char key[32];
	int found;

	OK(PMI2_Info_GetJobAttr("PMI_process_mapping", value, sizeof value, &found));
	require(found && !strncmp(value, "(vector,(0,", 11), "the process mapping");
	sprintf(key, "here%d", rank);
	OK(PMI2_Info_PutNodeAttr(key, "yes"));
	OK(PMI2_Info_GetNodeAttr(key, value, sizeof value, &found, 1));
	OK(PMI2_KVS_Fence());
	printf("rank %d of %d shares a node with", rank, size);
	for (int peer = 0; peer < size; peer++) {
		sprintf(key, "here%d", peer);
		OK(PMI2_Info_GetNodeAttr(key, value, sizeof value, &found, 0));
		if (found)
			printf(" %d", peer);
	}
	printf("\n");
}

int main(int argc, char **argv)
{
	const char *action = argc > 1 ? argv[1] : "";
	int spawned, app;

	OK(PMI2_Init(&spawned, &size, &rank, &app));
	OK(PMI2_Job_GetId(job, sizeof job));
	if (spawned) {
		thank_parent(action);
		return PMI2_Finalize();
	}
	if (!strcmp(action, "abort") && rank == 1)
		PMI2_Abort(1, "on purpose");
	if (!strcmp(action, "spawn") && rank == 0)
		spawn(argv[0]);
	use_store();
	use_ring();
	use_names();
	report();
	return PMI2_Finalize();
}
