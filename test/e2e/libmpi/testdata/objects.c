/* Communicators, groups, topologies, attributes and Info. */
#include "check.h"

static void communicators(void)
{
	MPI_Comm dup, reversed, node, none;
	int result, n, hosts_differ, length;
	char host[MPI_MAX_PROCESSOR_NAME] = "", first[MPI_MAX_PROCESSOR_NAME], name[MPI_MAX_OBJECT_NAME];
	MPI_Comm_dup(WORLD, &dup);
	MPI_Comm_compare(WORLD, dup, &result);
	CHECK(result == MPI_CONGRUENT && MPI_Comm_f2c(MPI_Comm_c2f(dup)) == dup);
	MPI_Comm_set_name(dup, "copy");
	MPI_Comm_get_name(dup, name, &length);
	CHECK(strcmp(name, "copy") == 0 && length == 4);
	MPI_Comm_get_name(MPI_COMM_NULL, name, &length);
	CHECK(strcmp(name, "MPI_COMM_NULL") == 0);
	MPI_Comm_split(dup, 5, -rank, &reversed);
	MPI_Comm_rank(reversed, &n);
	MPI_Comm_compare(WORLD, reversed, &result);
	CHECK(n == size - 1 - rank && result == (size > 1 ? MPI_SIMILAR : MPI_CONGRUENT));
	MPI_Comm_split(WORLD, rank ? MPI_UNDEFINED : 0, 0, &none);
	CHECK((none == MPI_COMM_NULL) == (rank > 0));
	MPI_Allreduce(&rank, &n, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF);
	CHECK(n == rank);

	MPI_Get_processor_name(host, &length);
	MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
	MPI_Comm_size(node, &n);
	for (int r = 0; r < size; r++) {
		memcpy(first, host, sizeof host);
		MPI_Bcast(first, sizeof first, MPI_CHAR, r, WORLD);
		hosts_differ = strcmp(first, host) != 0;
		n -= !hosts_differ;
	}
	CHECK(n == 0);

	/* A receive outlives its communicator, and a communicator need not be freed. */
	MPI_Request requests[2];
	MPI_Irecv(&n, 1, MPI_INT, previous, 0, dup, &requests[0]);
	MPI_Issend(&rank, 1, MPI_INT, next, 0, dup, &requests[1]);
	MPI_Comm_free(&dup);
	MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
	CHECK(n == previous && dup == MPI_COMM_NULL);
}

static void groups(void)
{
	MPI_Group all, even, odd, both, neither;
	MPI_Comm half;
	int n, result, ranks[2] = {0, MPI_PROC_NULL}, translated[2], range[1][3] = {{0, size - 1, 2}};
	MPI_Comm_group(WORLD, &all);
	MPI_Group_range_incl(all, 1, range, &even);
	MPI_Group_range_excl(all, 1, range, &odd);
	MPI_Group_rank(odd, &n);
	CHECK(n == (rank % 2 ? rank / 2 : MPI_UNDEFINED));
	MPI_Group_union(even, odd, &both);
	MPI_Group_compare(all, both, &result);
	CHECK(result == (size > 2 ? MPI_SIMILAR : MPI_IDENT));
	MPI_Group_intersection(even, odd, &neither);
	CHECK(neither == MPI_GROUP_EMPTY);
	MPI_Group_free(&neither);
	MPI_Group_translate_ranks(all, 2, ranks, odd, translated);
	CHECK(translated[0] == MPI_UNDEFINED && translated[1] == MPI_PROC_NULL);
	MPI_Comm_create(WORLD, rank % 2 ? odd : even, &half);
	MPI_Allreduce(&rank, &n, 1, MPI_INT, MPI_MIN, half);
	CHECK(n == rank % 2);
	if (rank % 2) {
		MPI_Comm_create_group(WORLD, odd, 0, &half);
		MPI_Comm_size(half, &n);
		CHECK(n == size / 2);
	}
}

static void topologies(void)
{
	int dims[3] = {0, 0, 0}, periods[2] = {1, 0}, coords[2], n, source, dest;
	MPI_Comm grid, row;
	MPI_Dims_create(24, 3, dims);
	CHECK(dims[0] == 4 && dims[1] == 3 && dims[2] == 2);
	if (size < 4)
		return;
	MPI_Cart_create(WORLD, 2, (int[]){2, 2}, periods, 0, &grid);
	CHECK((grid == MPI_COMM_NULL) == (rank >= 4));
	if (rank >= 4)
		return;
	MPI_Cart_get(grid, 2, dims, periods, coords);
	CHECK(coords[0] == rank / 2 && coords[1] == rank % 2 && periods[0] && !periods[1]);
	MPI_Cart_rank(grid, (int[]){-1, 1}, &n);
	CHECK(n == 3);
	MPI_Cart_shift(grid, 1, 1, &source, &dest);
	CHECK(rank % 2 ? source == rank - 1 && dest == MPI_PROC_NULL : source == MPI_PROC_NULL && dest == rank + 1);
	MPI_Cart_sub(grid, (int[]){0, 1}, &row);
	MPI_Topo_test(row, &n);
	CHECK(n == MPI_CART);
	MPI_Allreduce(&rank, &n, 1, MPI_INT, MPI_SUM, row);
	CHECK(n == (rank < 2 ? 1 : 5));
}

static int deleted;

static int copy_next(MPI_Comm comm, int key, void *state, void *in, void *out, int *flag)
{
	CHECK(comm == WORLD && key != MPI_KEYVAL_INVALID && state == &deleted);
	*(char **)out = (char *)in + 1;
	*flag = 1;
	return MPI_SUCCESS;
}

/* It calls MPI, as the callbacks of libraries do, even from within MPI_Finalize. */
static int count_deletion(MPI_Comm comm, int key, void *value, void *state)
{
	(void)key;
	*(int *)state += *(char *)value;
	return MPI_Barrier(comm);
}

static void attributes(void)
{
	static char values[] = {1, 10, 100};
	int own, same, dropped, found, *limit;
	char *value;
	MPI_Comm dup;
	MPI_Datatype type;
	MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &limit, &found);
	CHECK(found && *limit >= 32767);
	MPI_Comm_create_keyval(copy_next, count_deletion, &own, &deleted);
	MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &same, NULL);
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &dropped, NULL);
	MPI_Comm_set_attr(WORLD, own, values);
	MPI_Comm_set_attr(WORLD, same, (void *)1);
	MPI_Comm_set_attr(WORLD, dropped, values);
	MPI_Comm_dup(WORLD, &dup);
	MPI_Comm_get_attr(dup, own, &value, &found);
	CHECK(found && value == values + 1);
	MPI_Comm_get_attr(dup, same, &value, &found);
	CHECK(found && value == (void *)1);
	MPI_Comm_get_attr(dup, dropped, &value, &found);
	CHECK(!found);
	MPI_Comm_delete_attr(WORLD, own);
	MPI_Comm_set_attr(MPI_COMM_SELF, own, values + 2);
	MPI_Comm_free_keyval(&own);
	MPI_Comm_free(&dup);
	CHECK(deleted == 11 && own == MPI_KEYVAL_INVALID);

	MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, &same, NULL);
	MPI_Type_set_attr(MPI_INT, same, values);
	MPI_Type_dup(MPI_INT, &type);
	MPI_Type_get_attr(type, same, &value, &found);
	CHECK(found && value == values);
}

static void infos(void)
{
	MPI_Info info, dup;
	char text[MPI_MAX_INFO_KEY];
	int n = 3, found;
	MPI_Info_create(&info);
	MPI_Info_set(info, "first", "old");
	MPI_Info_set(info, "second", "value");
	MPI_Info_dup(info, &dup);
	MPI_Info_free(&info);
	MPI_Info_delete(dup, "first");
	MPI_Info_get_string(dup, "second", &n, text, &found);
	CHECK(found && n == 6 && strcmp(text, "va") == 0);
	MPI_Info_get_nkeys(dup, &n);
	MPI_Info_get_nthkey(dup, 0, text);
	CHECK(n == 1 && strcmp(text, "second") == 0);
}

int main(void)
{
	int flag;
	MPI_Initialized(&flag);
	CHECK(!flag);
	infos();
	start();
	communicators();
	groups();
	topologies();
	attributes();
	finish();
	MPI_Finalized(&flag);
	CHECK(flag && deleted == 111);
	return 0;
}
