// libfabric's calls are inline functions and macros, which cgo cannot call. These wrap them.
// Each returns 0 or a count, or else a negative error of libfabric's.
#ifndef GOMPI_LIBFABRIC_H
#define GOMPI_LIBFABRIC_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#pragma GCC visibility push(hidden)

// library.c

struct handlers {
	struct sigaction actions[NSIG];
};

void save_handlers(struct handlers *saved);
void restore_handlers(const struct handlers *saved);

bool library_is_loaded(void);
// load_library returns NULL, or the loader's reason.
const char *load_library(void);
uint32_t library_version(void);
const char *error_text(int error);
int find_providers(uint64_t capabilities, struct fi_info **found);
void free_providers(struct fi_info *found);
int open_fabric(struct fi_info *info, struct fid_fabric **fabric);

// endpoint.c

enum { BATCH = 16, MAX_NAME = 256 };

// An operation's context, which belongs to the provider until the operation completes.
struct context {
	struct fi_context2 scratch;
	uint32_t id;
};

struct completion {
	uint32_t id; // 0 if the operation had no context
	int32_t error;
	uint64_t length;
};

// The arguments of the next post_inject, post_send or post_receive.
struct message {
	uintptr_t memory;
	size_t length;
	uintptr_t descriptor;
	fi_addr_t peer;
	struct context *context;
};

struct endpoint {
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
	int mr_mode;
	int wait_fd; // or -1
	char name[MAX_NAME];
	size_t name_length;
	struct message message;
	struct completion completions[BATCH];
	char detail[256]; // the provider's words for the last failed completion
};

struct registration {
	struct fid_mr *mr;
	uintptr_t descriptor;
	uint64_t key;
	int error;
};

// open_endpoint leaves in *call the name of the call that failed.
int open_endpoint(struct endpoint *e, struct fi_info *info, const char **call);
void cancel_operation(struct endpoint *e, struct context *c);
void close_endpoint(struct endpoint *e);
void close_domain(struct endpoint *e);
int insert_address(struct endpoint *e, const char *name, fi_addr_t *address);
struct registration register_memory(struct endpoint *e, uintptr_t memory, size_t length, uint64_t access, uint64_t key);
void close_registration(struct fid_mr *mr);

int post_inject(struct endpoint *e);
int post_send(struct endpoint *e);
int post_receive(struct endpoint *e);
int post_read(struct endpoint *e, uintptr_t memory, size_t length, uintptr_t descriptor, fi_addr_t peer, uint64_t address, uint64_t key, struct context *c);
int post_write(struct endpoint *e, uintptr_t memory, size_t length, uintptr_t descriptor, fi_addr_t peer, uint64_t address, uint64_t key, struct context *c);
int read_completions(struct endpoint *e);
int try_wait(struct endpoint *e);

#pragma GCC visibility pop

#endif
