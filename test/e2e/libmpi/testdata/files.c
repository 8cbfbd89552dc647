/* Reads and writes files in the directory that is its argument, and leaves none there. */
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "check.h"

#define OK(call) FAILS(call, MPI_SUCCESS)
#define NEW (MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE)
#define NO_HINTS MPI_INFO_NULL

enum { N = 1000 };

static MPI_Status status;

static MPI_File opened(const char *name, int amode)
{
	MPI_File file;
	OK(MPI_File_open(WORLD, name, amode, NO_HINTS, &file));
	return file;
}

static int counted(MPI_Datatype type)
{
	int count;
	MPI_Get_count(&status, type, &count);
	return count;
}

static MPI_Offset asked(int (*question)(MPI_File, MPI_Offset *), MPI_File file)
{
	MPI_Offset answer;
	OK(question(file, &answer));
	return answer;
}

static void settle(MPI_File file)
{
	OK(MPI_File_sync(file));
	MPI_Barrier(WORLD);
}

/* Gives this rank every size-th int after a header of 8 bytes. */
static void deal_ints(MPI_File file)
{
	MPI_Datatype tile;
	MPI_Type_create_resized(MPI_INT, 0, size * sizeof(int), &tile);
	MPI_Type_commit(&tile);
	OK(MPI_File_set_view(file, 8 + rank * sizeof(int), MPI_INT, tile, "native", NO_HINTS));
	MPI_Type_free(&tile);
}

enum { FORMS = 10 };

#define IN_EACH_FORM(name, verb) \
	static void name(int form, MPI_File file, int *data, int count, MPI_Datatype type) \
	{ \
		MPI_Request request = MPI_REQUEST_NULL; \
		switch (form) { \
		case 0: OK(MPI_File_##verb(file, data, count, type, &status)); return; \
		case 1: OK(MPI_File_##verb##_all(file, data, count, type, &status)); return; \
		case 2: OK(MPI_File_##verb##_at(file, 0, data, count, type, &status)); return; \
		case 3: OK(MPI_File_##verb##_at_all(file, 0, data, count, type, &status)); return; \
		case 4: OK(MPI_File_##verb##_all_begin(file, data, count, type)); OK(MPI_File_##verb##_all_end(file, data, &status)); return; \
		case 5: OK(MPI_File_##verb##_at_all_begin(file, 0, data, count, type)); OK(MPI_File_##verb##_at_all_end(file, data, &status)); return; \
		case 6: OK(MPI_File_i##verb(file, data, count, type, &request)); break; \
		case 7: OK(MPI_File_i##verb##_all(file, data, count, type, &request)); break; \
		case 8: OK(MPI_File_i##verb##_at(file, 0, data, count, type, &request)); break; \
		case 9: OK(MPI_File_i##verb##_at_all(file, 0, data, count, type, &request)); break; \
		} \
		OK(MPI_Wait(&request, &status)); \
	}
IN_EACH_FORM(read_in, read)
IN_EACH_FORM(write_in, write)

/* Each form writes interleaved ints, which the system finds in their places. It reads them back, and stops at the end. */
static void views(void)
{
	MPI_Info hints;
	MPI_Info_create(&hints);
	MPI_Info_set(hints, "cb_buffer_size", "1001"); /* many rounds, which split elements */
	MPI_File file = opened("ufs:views", NEW);
	OK(MPI_File_set_info(file, hints));
	MPI_Info_free(&hints);
	MPI_Datatype spaced = spaced_int();
	for (int form = 0; form < FORMS; form++) {
		int data[2 * N + 20], *all = calloc(N * size, sizeof(int));
		for (int i = 0; i < N; i++)
			data[2 * i] = form + i * size + rank;
		deal_ints(file);
		write_in(form, file, data, N, spaced);
		CHECK(counted(MPI_INT) == N);
		int moves = form == 0 || form == 1 || form == 4 || form == 6 || form == 7;
		CHECK(asked(MPI_File_get_position, file) == moves * N);
		settle(file);

		int descriptor = open("views", O_RDONLY);
		CHECK(pread(descriptor, all, N * size * sizeof(int), 8) == (ssize_t)(N * size * sizeof(int)));
		close(descriptor);
		for (int i = 0; i < N * size; i++)
			CHECK(all[i] == form + i);
		free(all);

		memset(data, -1, sizeof data);
		OK(MPI_File_seek(file, 0, MPI_SEEK_SET));
		read_in(form, file, data, N + 10, spaced);
		CHECK(counted(MPI_INT) == N);
		for (int i = 0; i < 2 * N + 20; i++)
			CHECK(data[i] == (i % 2 || i >= 2 * N ? -1 : form + i / 2 * size + rank));
	}
	MPI_Offset place;
	OK(MPI_File_seek(file, -3, MPI_SEEK_END));
	OK(MPI_File_seek(file, 1, MPI_SEEK_CUR));
	CHECK(asked(MPI_File_get_position, file) == N - 2);
	OK(MPI_File_get_byte_offset(file, 2, &place));
	CHECK(place == 8 + 4 * (2 * size + rank));

	MPI_Datatype etype, tile;
	MPI_Aint lower, extent;
	char text[MPI_MAX_DATAREP_STRING];
	OK(MPI_File_get_view(file, &place, &etype, &tile, text));
	MPI_Type_get_extent(tile, &lower, &extent);
	CHECK(place == 8 + 4 * rank && etype == MPI_INT && extent == 4 * size && !strcmp(text, "native"));
	MPI_Type_free(&tile);
	int found;
	OK(MPI_File_get_info(file, &hints));
	MPI_Info_get(hints, "cb_buffer_size", sizeof text - 1, text, &found);
	CHECK(found && !strcmp(text, "1001"));
	MPI_Info_get(hints, "mpi_memory_alloc_kinds", sizeof text - 1, text, &found);
	CHECK(found && !strcmp(text, "mpi,system"));
	OK(MPI_File_close(&file));
	CHECK(file == MPI_FILE_NULL && access("views", F_OK) != 0);
}

static void shared_pointer(void)
{
	MPI_File file = opened("shared", NEW);
	OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "internal", NO_HINTS));
	int pair[2] = {rank, rank}, *seen = calloc(size, sizeof(int));
	MPI_Request request;
	for (int i = 0; i < 10; i++) {
		OK(MPI_File_write_shared(file, pair, 2, MPI_INT, &status));
		OK(MPI_File_iwrite_shared(file, pair, 2, MPI_INT, &request));
		OK(MPI_Wait(&request, &status));
	}
	OK(MPI_File_write_ordered(file, pair, rank % 2 + 1, MPI_INT, &status));
	CHECK(asked(MPI_File_get_position_shared, file) == 41 * size + size / 2);
	settle(file);
	for (int i = 0; i < 20 * size; i++) {
		OK(MPI_File_read(file, pair, 2, MPI_INT, &status));
		CHECK(pair[0] == pair[1] && ++seen[pair[0]] <= 20);
	}
	OK(MPI_File_seek_shared(file, -size - size / 2, MPI_SEEK_END));
	OK(MPI_File_read_ordered_begin(file, pair, rank % 2 + 1, MPI_INT));
	OK(MPI_File_read_ordered_end(file, pair, &status));
	CHECK(pair[0] == rank && pair[rank % 2] == rank && counted(MPI_INT) == rank % 2 + 1);
	OK(MPI_File_read_shared(file, pair, 2, MPI_INT, &status));
	CHECK(counted(MPI_INT) == 0);
	OK(MPI_File_close(&file));
	free(seen);
}

/* All ranks write the same places, and no reader finds a mixture. */
static void atomicity(void)
{
	MPI_File file = opened("atomic", NEW);
	int data[N], on;
	OK(MPI_File_set_view(file, 0, MPI_INT, spaced_int(), "native", NO_HINTS));
	OK(MPI_File_set_atomicity(file, 1));
	OK(MPI_File_get_atomicity(file, &on));
	CHECK(on);
	for (int form = 0; form < FORMS; form++) {
		for (int i = 0; i < N; i++)
			data[i] = form * size + rank;
		OK(MPI_File_seek(file, 0, MPI_SEEK_SET));
		write_in(form, file, data, N, MPI_INT);
		OK(MPI_File_read_at(file, 0, data, N, MPI_INT, &status));
		for (int i = 0; i < N; i++)
			CHECK(data[i] == data[0]);
	}
	OK(MPI_File_close(&file));
}

/* A nonblocking collective waits for no other rank. */
static void overlap(void)
{
	MPI_File file = opened("overlap", NEW);
	MPI_Request requests[2];
	int values[2] = {rank, size + rank}, got[2];
	deal_ints(file);
	if (rank > 0)
		MPI_Recv(NULL, 0, MPI_INT, previous, 0, WORLD, &status);
	OK(MPI_File_iwrite_all(file, &values[0], 1, MPI_INT, &requests[0]));
	OK(MPI_File_iwrite_all(file, &values[1], 1, MPI_INT, &requests[1]));
	if (next > 0)
		MPI_Send(NULL, 0, MPI_INT, next, 0, WORLD);
	OK(MPI_File_read_at_all(file, 0, got, 2, MPI_INT, &status));
	OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
	CHECK(got[0] == values[0] && got[1] == values[1]);
	OK(MPI_File_close(&file));
}

static pthread_t main_thread;

static void add_on_main_thread(void *in, void *inout, int *length, MPI_Datatype *type)
{
	CHECK(pthread_equal(pthread_self(), main_thread) && *length == 1 && *type == MPI_INT);
	*(int *)inout += *(int *)in;
}

/* The thread that does a file's work in the background leaves the program's operators alone. */
static void overlap_with_operator(void)
{
	MPI_File file = opened("overlap", NEW);
	MPI_Request requests[2];
	MPI_Op op;
	int one = 1, sum;
	main_thread = pthread_self();
	MPI_Op_create(add_on_main_thread, 1, &op);
	if (rank == 0)
		MPI_File_iwrite_at_all(file, 0, &one, 1, MPI_INT, &requests[0]);
	MPI_Iallreduce(&one, &sum, 1, MPI_INT, op, WORLD, &requests[1]);
	usleep(50000);
	if (rank != 0)
		MPI_File_iwrite_at_all(file, 0, NULL, 0, MPI_INT, &requests[0]);
	OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
	CHECK(sum == size);
	OK(MPI_File_close(&file));
}

static void modes_and_sizes(void)
{
	const char *name = "a:b"; /* no prefix */
	MPI_File file = opened(name, MPI_MODE_CREATE | MPI_MODE_WRONLY);
	OK(MPI_File_preallocate(file, 100));
	OK(MPI_File_preallocate(file, 10));
	CHECK(asked(MPI_File_get_size, file) == 100 && access(name, F_OK) == 0);
	OK(MPI_File_set_size(file, 3));
	OK(MPI_File_close(&file));

	char letter = 'a' + rank, letters[4];
	file = opened(name, MPI_MODE_WRONLY | MPI_MODE_APPEND | MPI_MODE_SEQUENTIAL);
	OK(MPI_File_write_ordered(file, &letter, 1, MPI_CHAR, &status));
	OK(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_CHAR, MPI_CHAR, "native", NO_HINTS));
	OK(MPI_File_write_ordered(file, &letter, 1, MPI_CHAR, &status));
	FAILS(MPI_File_seek(file, 0, MPI_SEEK_SET), MPI_ERR_UNSUPPORTED_OPERATION);
	OK(MPI_File_close(&file));

	/* A view for reading may repeat bytes. */
	MPI_Datatype twice, every_other;
	MPI_Type_create_resized(MPI_CHAR, 0, 2, &every_other);
	MPI_Type_create_hvector(2, 1, 0, MPI_CHAR, &twice);
	file = opened(name, MPI_MODE_RDONLY | MPI_MODE_APPEND);
	CHECK(asked(MPI_File_get_position, file) == 3 + 2 * size);
	OK(MPI_File_set_view(file, 2 + size, MPI_CHAR, rank ? committed(every_other) : committed(twice), "native", NO_HINTS));
	OK(MPI_File_read_all(file, letters, rank ? 2 : 4, MPI_CHAR, &status));
	CHECK(letters[0] == 'a' + size - 1 && (rank ? letters[1] == 'b' : letters[1] == letters[0] && letters[3] == 'a'));
	OK(MPI_File_close(&file));
	if (rank == 0)
		OK(MPI_File_delete(name, NO_HINTS));
}

/* Ranks may reach one file by different paths. Different files are refused before any is made. */
static void paths(void)
{
	MPI_File file = opened(rank % 2 ? "./target" : "target", NEW), other;
	CHECK(rank != 0 || symlink("target", "link") == 0);
	MPI_Barrier(WORLD);
	other = opened(rank % 2 ? "target" : "link", MPI_MODE_RDONLY);
	OK(MPI_File_close(&other));
	CHECK(rank != 0 || unlink("link") == 0);
	if (size > 1) {
		FAILS(MPI_File_open(WORLD, rank ? "target" : "x", NEW, NO_HINTS, &other), MPI_ERR_NOT_SAME);
		FAILS(MPI_File_open(WORLD, rank ? "../x" : "x", NEW, NO_HINTS, &other), MPI_ERR_NOT_SAME);
	}
	OK(MPI_File_close(&file));
}

static int handled;

static void count_error(MPI_File *file, int *code, ...)
{
	handled += class_of(*code) == MPI_ERR_NO_SPACE && *file != MPI_FILE_NULL;
}

static void forgive(MPI_File *file, int *code, ...)
{
	CHECK(*file == MPI_FILE_NULL);
	*code = MPI_SUCCESS;
}

static void mistakes(void)
{
	MPI_File file, other;
	MPI_Request request;
	int data[2] = {0};
	FAILS(MPI_File_open(WORLD, "absent", MPI_MODE_RDONLY, NO_HINTS, &file), MPI_ERR_NO_SUCH_FILE);
	FAILS(MPI_File_open(WORLD, ".", MPI_MODE_RDWR, NO_HINTS, &file), MPI_ERR_BAD_FILE);
	FAILS(MPI_File_open(WORLD, "x", MPI_MODE_RDONLY | MPI_MODE_CREATE, NO_HINTS, &file), MPI_ERR_AMODE);
	if (size > 1)
		FAILS(MPI_File_open(WORLD, "x", rank ? NEW : NEW | MPI_MODE_APPEND, NO_HINTS, &file), MPI_ERR_NOT_SAME);
	FAILS(MPI_File_delete("x", NO_HINTS), MPI_ERR_NO_SUCH_FILE);
	FAILS(MPI_File_sync(file), MPI_ERR_FILE);
	FAILS(MPI_File_open(MPI_COMM_NULL, "x", NEW, NO_HINTS, &file), MPI_ERR_COMM);
	FAILS(MPI_File_close(NULL), MPI_ERR_ARG);
	MPI_Errhandler handler;
	MPI_File_create_errhandler(forgive, &handler);
	MPI_File_set_errhandler(MPI_FILE_NULL, handler);
	OK(MPI_File_delete("x", NO_HINTS));
	MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);

	file = opened("mistakes", NEW);
	FAILS(MPI_File_open(WORLD, "mistakes", NEW, NO_HINTS, &other), MPI_ERR_FILE_EXISTS);
	FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "other", NO_HINTS), MPI_ERR_UNSUPPORTED_DATAREP);
	FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", NO_HINTS), MPI_ERR_TYPE);
	FAILS(MPI_File_get_size(file, NULL), MPI_ERR_ARG);
	OK(MPI_File_read_at(file, 0, data, 1, MPI_INT, NULL));
	FAILS(MPI_File_seek(file, -1, MPI_SEEK_END), MPI_ERR_ARG);
	FAILS(MPI_File_read_at(file, 0x7fffffffffffffff, data, 1, MPI_INT, &status), MPI_ERR_ARG);
	FAILS(MPI_File_read_all_end(file, data, &status), MPI_ERR_IO);
	/* One rank's mistake ends the call on all, and they stay in step. */
	int count = rank == size - 1 ? -1 : 1, class = count < 0 ? MPI_ERR_COUNT : MPI_ERR_IO;
	FAILS(MPI_File_read_all(file, data, count, MPI_INT, &status), class);
	FAILS(MPI_File_read_ordered(file, data, count, MPI_INT, &status), class);
	int code = MPI_File_iread_all(file, data, count, MPI_INT, &request);
	FAILS(code ? code : MPI_Wait(&request, &status), class);
	CHECK(asked(MPI_File_get_position_shared, file) == 0);
	class = count < 0 ? MPI_ERR_ARG : MPI_ERR_IO;
	MPI_Offset position = asked(MPI_File_get_position, file);
	code = MPI_File_iread_all(file, data, 1, MPI_INT, count < 0 ? NULL : &request);
	FAILS(code ? code : MPI_Wait(&request, &status), class);
	CHECK(count > 0 || asked(MPI_File_get_position, file) == position);
	FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, count < 0 ? NULL : "native", NO_HINTS), class);

	other = opened("mistakes", MPI_MODE_RDONLY);
	FAILS(MPI_File_write_all(other, data, 1, MPI_INT, &status), MPI_ERR_READ_ONLY);
	OK(MPI_File_close(&other));
	OK(MPI_File_close(&file));
}

/* A write that fails on one rank fails the close on all. A file has the handler that MPI_FILE_NULL had. */
static void full_disk(void)
{
	MPI_Errhandler handler;
	MPI_File_create_errhandler(count_error, &handler);
	MPI_File_set_errhandler(MPI_FILE_NULL, handler);
	MPI_Errhandler_free(&handler);
	MPI_File file = opened("/dev/full", MPI_MODE_WRONLY);
	MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
	MPI_Request request;
	if (rank == size - 1) {
		OK(MPI_File_iwrite(file, &rank, 1, MPI_INT, &request));
		FAILS(MPI_Wait(&request, &status), MPI_ERR_NO_SPACE);
	}
	FAILS(MPI_File_sync(file), MPI_ERR_NO_SPACE);
	FAILS(MPI_File_write_at_all(file, 4 * rank, &rank, 1, MPI_INT, &status), MPI_ERR_NO_SPACE);
	CHECK(handled == 2 + (rank == size - 1) && counted(MPI_INT) == 0);
	FAILS(MPI_File_close(&file), MPI_ERR_NO_SPACE);
	CHECK(file == MPI_FILE_NULL);

	/* Only a node's first rank writes these, and all hear of it. */
	file = opened("/dev/full", MPI_MODE_WRONLY);
	MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
	deal_ints(file);
	FAILS(MPI_File_write_all(file, (int[2]){0}, 2, MPI_INT, &status), MPI_ERR_NO_SPACE);
	FAILS(MPI_File_close(&file), MPI_ERR_NO_SPACE);
}

int main(int argc, char **argv)
{
	start();
	CHECK(argc == 2);
	if (!strcmp(argv[1], "careless")) {
		MPI_File file = opened("/dev/full", MPI_MODE_WRONLY);
		for (int i = 0; i < 2; i++)
			MPI_File_write_all(file, &rank, 1, MPI_INT, &status);
		return finish();
	}
	if (!strcmp(argv[1], "stall")) {
		await_all_ranks();
		MPI_File file = opened("/dev/null", MPI_MODE_WRONLY);
		if (rank == 0)
			MPI_File_write_all(file, &rank, 1, MPI_INT, &status); /* alone */
		MPI_Barrier(WORLD);
	}
	CHECK(chdir(argv[1]) == 0);
	views();
	shared_pointer();
	atomicity();
	overlap();
	overlap_with_operator();
	modes_and_sizes();
	paths();
	mistakes();
	full_disk();
	opened("left-open", NEW); /* for MPI_Finalize to close, and so delete */
	return finish();
}
