/* appnum.c for Slurm's libpmi2. */
#include <slurm/pmi2.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	int spawned, size, rank, number;

	if (argc < 2 || PMI2_Init(&spawned, &size, &rank, &number) != PMI2_SUCCESS)
		return 1;
	printf("%d %s %d\n", rank, argv[1], number);
	return PMI2_Finalize();
}
