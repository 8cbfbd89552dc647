/* Array sections in those calls of mpi_f08 that keep a buffer after they return. The
 * compiler's contiguous copy would be gone by then, so they get the array's descriptor. */
#include <limits.h>

#include "front.h"

/* The CFI_cdesc_t of gfortran, whose header only comes with that compiler. */
struct descriptor {
	void *base;
	size_t element_size;
	int version;
	int8_t rank, other[3];
	struct {
		ptrdiff_t lower_bound, extent, stride;
	} dim[];
};

static int is_contiguous(const struct descriptor *d)
{
	int contiguous = 1;
	ptrdiff_t size = (ptrdiff_t)d->element_size;
	for (int i = 0; i < d->rank; i++) {
		if (d->dim[i].extent > 1 && d->dim[i].stride != size)
			contiguous = 0;
		size *= d->dim[i].extent;
	}
	return contiguous || size == 0;
}

/* Returns how many items of a datatype fill an element of the array, or 0 if they do not fit it. */
static MPI_Aint items_in_element(const struct descriptor *d, MPI_Datatype datatype)
{
	MPI_Aint lb, extent, first, span;
	if (PMPI_Type_get_extent(datatype, &lb, &extent) || PMPI_Type_get_true_extent(datatype, &first, &span))
		return 0;
	if (extent <= 0 || first < 0 || first + span > extent || d->element_size % (size_t)extent)
		return 0;
	return (MPI_Aint)d->element_size / extent;
}

/* Returns the datatype of a section's first count items, which must end with a step of its last dimension. */
static MPI_Datatype describe(const struct descriptor *d, MPI_Count count, MPI_Datatype datatype)
{
	const int last = d->rank - 1;
	const MPI_Aint items = items_in_element(d, datatype);
	MPI_Count step = items;
	for (int i = 0; i < last; i++)
		step *= d->dim[i].extent;
	if (step == 0 || step > INT_MAX || count % step || count / step > d->dim[last].extent || count / step > INT_MAX)
		return MPI_DATATYPE_NULL;

	MPI_Datatype section;
	PMPI_Type_contiguous((int)items, datatype, &section);
	for (int i = 0; i <= last; i++) {
		MPI_Datatype inner = section;
		PMPI_Type_create_hvector((int)(i == last ? count / step : d->dim[i].extent), 1, d->dim[i].stride, inner, &section);
		PMPI_Type_free(&inner);
	}
	PMPI_Type_commit(&section);
	return section;
}

struct gompi_section gompi_section(const void *descriptor)
{
	const struct descriptor *d = descriptor;
	return (struct gompi_section){.base = d->base, .scattered = !is_contiguous(d)};
}

struct gompi_section gompi_counted_section(const void *descriptor, MPI_Count count, int datatype)
{
	struct gompi_section s = gompi_section(descriptor);
	s.scattered = s.scattered && count > 0;
	s.count = count;
	s.datatype = datatype;
	if (!s.scattered)
		return s;
	MPI_Datatype described = describe(descriptor, count, PMPI_Type_f2c(datatype));
	if (described == MPI_DATATYPE_NULL)
		return s;
	return (struct gompi_section){.base = s.base, .count = 1, .datatype = PMPI_Type_c2f(described), .owns_datatype = 1};
}

void gompi_free_section(struct gompi_section *s)
{
	if (s->owns_datatype)
		PMPI_Type_free(&(MPI_Datatype){PMPI_Type_f2c(s->datatype)});
}
