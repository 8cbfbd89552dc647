#include <unistd.h>

int NAME(void) {
	return sleep(1000) + 1; /* @library */
}
