/* Times plain reduction loops, as the compiler vectorises them (see protocol.h). They ignore NaN and signed zero. */
#include <stdint.h>

#include "protocol.h"

#define sum(a, b) ((a) + (b))
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))

typedef double float64_t;
typedef float float32_t;

static struct buffer arena;

#define KERNEL(op, type)                                                                                       \
	static __attribute__((noipa)) void op##_##type(type##_t *restrict dst, const type##_t *restrict a,     \
						       const type##_t *restrict b, size_t n)                   \
	{                                                                                                      \
		for (size_t i = 0; i < n; i++)                                                                 \
			dst[i] = op(a[i], b[i]);                                                               \
	}                                                                                                      \
                                                                                                               \
	static void measure_##op##_##type(const struct command *c)                                             \
	{                                                                                                      \
		const size_t n = c->bytes / sizeof(type##_t);                                                  \
		type##_t *dst = (type##_t *)arena.data, *a = dst + n, *b = a + n;                              \
		bool right = true;                                                                             \
                                                                                                               \
		for (size_t i = 0; i < n; i++)                                                                 \
			dst[i] = -1, a[i] = i % 7, b[i] = i % 5;                                               \
		for (long i = 0; i < warm_up_count(c->iterations); i++)                                        \
			op##_##type(dst, a, b, n);                                                             \
		const double start = now();                                                                    \
		for (long i = 0; i < c->iterations; i++)                                                       \
			op##_##type(dst, a, b, n);                                                             \
		const double seconds = now() - start;                                                          \
		for (size_t i = 0; i < n; i++)                                                                 \
			right &= dst[i] == op(a[i], b[i]);                                                     \
		report_done(seconds, right);                                                                   \
	}

#define EACH_TYPE(f, op) f(op, float64) f(op, float32) f(op, int64) f(op, int32)
#define EACH_KERNEL(f) EACH_TYPE(f, sum) EACH_TYPE(f, min) EACH_TYPE(f, max)
#define ENTRY(op, type) {#op "-" #type, measure_##op##_##type},

EACH_KERNEL(KERNEL)

static const struct kernel {
	const char *name;
	void (*measure)(const struct command *c);
} kernels[] = {EACH_KERNEL(ENTRY){NULL, NULL}};

int main(void)
{
	struct command c;

	report_ready(1, 1);
	while (read_command(&c)) {
		const struct kernel *k = kernels;

		while (k->name && strcmp(k->name, c.operation))
			k++;
		if (!k->name) {
			fprintf(stderr, "unknown operation %s\n", c.operation);
			return 1;
		}
		reserve(&arena, 3 * c.bytes);
		k->measure(&c);
	}
	return 0;
}
