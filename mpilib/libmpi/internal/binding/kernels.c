/* The predefined operators that package reduce lacks: the logical ones, those on numbers
 * that Go has no type for, and those on pairs, which travel without their padding. */
#include "kernels.h"

#include <stdint.h>
#include <string.h>

typedef long double long_double;
typedef __int128 int128;
typedef int8_t int8;
typedef int16_t int16;
typedef int32_t int32;
typedef int64_t int64;
#ifdef __SIZEOF_FLOAT128__
typedef __float128 quad;
#else
typedef long double quad;
#endif

typedef struct { long_double re, im; } complex_long_double;
typedef struct { quad re, im; } complex_quad;

#define PAIR(V, I) typedef struct __attribute__((packed)) { V value; I index; } V##_##I
PAIR(float, int);
PAIR(double, int);
PAIR(long_double, int);
PAIR(short, int);
PAIR(int, int);
PAIR(long, int);
PAIR(float, float);
PAIR(double, double);

/* Each group applies K to an operator's name, a type, and the result in terms of x and y. */
#define LOGICAL(K, T) K(land, T, x && y) K(lor, T, x || y) K(lxor, T, !x != !y)
#define BITWISE(K, T) K(band, T, x & y) K(bor, T, x | y) K(bxor, T, x ^ y)
#define REAL(K, T) K(sum, T, x + y) K(prod, T, x * y) K(min, T, y < x ? y : x) K(max, T, y > x ? y : x)
#define COMPLEX(K, T) \
	K(sum, T, ((T){x.re + y.re, x.im + y.im})) \
	K(prod, T, ((T){x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re}))
#define BETTER(than) (y.value than x.value || (y.value == x.value && y.index < x.index) ? y : x)
#define LOCATION(K, T) K(minloc, T, BETTER(<)) K(maxloc, T, BETTER(>))

#define KERNELS(K) \
	LOGICAL(K, int8) LOGICAL(K, int16) LOGICAL(K, int32) LOGICAL(K, int64) LOGICAL(K, int128) \
	BITWISE(K, int128) REAL(K, int128) REAL(K, long_double) REAL(K, quad) \
	COMPLEX(K, complex_long_double) COMPLEX(K, complex_quad) \
	LOCATION(K, float_int) LOCATION(K, double_int) LOCATION(K, long_double_int) LOCATION(K, short_int) \
	LOCATION(K, int_int) LOCATION(K, long_int) LOCATION(K, float_float) LOCATION(K, double_double)

#define DEFINE(op, T, result) \
	static void op##_##T(char *dst, const char *a, const char *b, size_t bytes) \
	{ \
		for (size_t at = 0; at < bytes; at += sizeof(T)) { \
			T x, y; \
			memcpy(&x, a + at, sizeof x); \
			memcpy(&y, b + at, sizeof y); \
			x = result; \
			memcpy(dst + at, &x, sizeof x); \
		} \
	}
KERNELS(DEFINE)

#define ENTRY(op, T, result) {#op "_" #T, op##_##T},
static const struct {
	const char *name;
	void (*run)(char *dst, const char *a, const char *b, size_t bytes);
} kernels[] = {KERNELS(ENTRY)};

int gompi_find_kernel(const char *name)
{
	for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
		if (strcmp(kernels[i].name, name) == 0)
			return (int)i;
	return -1;
}

void gompi_run_kernel(int index, void *dst, const void *a, const void *b, size_t bytes)
{
	kernels[index].run(dst, a, b, bytes);
}
