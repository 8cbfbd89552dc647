#include <stddef.h>

/* Returns the index of a kernel such as "sum_long_double", or -1. */
int gompi_find_kernel(const char *name);

/* Sets dst to a op b, over packed elements of any alignment. */
void gompi_run_kernel(int index, void *dst, const void *a, const void *b, size_t bytes);
