/* Prints the name of the PMIx library that it was linked with. */
#include <pmix.h>
#include <stdio.h>

int main(void)
{
	puts(PMIx_Get_version());
	return 0;
}
