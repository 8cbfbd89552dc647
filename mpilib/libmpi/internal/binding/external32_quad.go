//go:build cgo

package binding

/*
#include <stddef.h>
#include <string.h>

#ifdef __SIZEOF_FLOAT128__
typedef __float128 quad;
#else
typedef long double quad;
#endif
_Static_assert(sizeof(quad) == 16 && sizeof(long double) == 16, "the conversions work in place");

#define CONVERT(name, From, To) \
	static void name(void *numbers, size_t bytes) \
	{ \
		for (char *at = numbers; at < (char *)numbers + bytes; at += sizeof(quad)) { \
			From from; \
			To to; \
			memcpy(&from, at, sizeof from); \
			memset(&to, 0, sizeof to); \
			to = from; \
			memcpy(at, &to, sizeof to); \
		} \
	}
CONVERT(to_quads, long double, quad)
CONVERT(to_long_doubles, quad, long double)
*/
import "C"

import "unsafe"

func longDoublesToQuads(b []byte) { C.to_quads(unsafe.Pointer(&b[0]), C.size_t(len(b))) }

func quadsToLongDoubles(b []byte) { C.to_long_doubles(unsafe.Pointer(&b[0]), C.size_t(len(b))) }
