package sampler

import (
	"slices"
	"strings"
)

// A callKind says what a thread's being in an MPI call means.
type callKind int

const (
	blocking callKind = iota // it waits, and a return is progress
	polling                  // it returns at once, whether or not there has been progress
	local                    // it involves no other rank
)

// One call has a symbol for each binding: MPI_Recv, PMPI_Recv_c, mpi_recv__, MPI_RECV, pmpir_recv_f08ts_ and more.
var (
	symbolPrefixes = []string{"mpi_", "pmpi_", "pmpir_"}
	symbolSuffixes = []string{"_large", "_f08ts", "_f08", "_fts", "_cptr", "_f", "_c"}
)

// callOf returns the C name of the call that a symbol stands for, or "".
func callOf(symbol string) string {
	if symbol == "ompi_mpi_finalize" { // all that is left of the call when mpi4py makes it at exit
		return "MPI_Finalize"
	}
	name := strings.TrimRight(strings.ToLower(symbol), "_")
	i := slices.IndexFunc(symbolPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	if i < 0 {
		return ""
	}
	name = strings.TrimPrefix(name, symbolPrefixes[i])
	for _, suffix := range symbolSuffixes {
		name = strings.TrimSuffix(name, suffix)
	}
	if name == "" {
		return ""
	}
	return "MPI_" + strings.ToUpper(name[:1]) + name[1:]
}

// isProfilingName reports whether only an MPI library would define the symbol. A program may well have an mpi_setup.
func isProfilingName(symbol string) bool { return strings.HasPrefix(strings.ToLower(symbol), "pmpi") }

var (
	pollingCalls = []string{
		"MPI_Test", "MPI_Testall", "MPI_Testany", "MPI_Testsome", "MPI_Iprobe", "MPI_Improbe",
		"MPI_Request_get_status", "MPI_Win_test", "MPI_Win_sync", "MPI_Parrived",
	}
	localCalls = []string{
		"MPI_Wtime", "MPI_Wtick", "MPI_Initialized", "MPI_Finalized", "MPI_Comm_rank", "MPI_Comm_size", "MPI_Get_count",
		"MPI_Get_address", "MPI_Pack", "MPI_Unpack", "MPI_Reduce_local", "MPI_Cart_coords", "MPI_Cart_rank", "MPI_Cart_shift",
	}
	localFamilies = []string{"MPI_Type_", "MPI_Group_", "MPI_Info_"}
)

func kindOf(call string) callKind {
	switch {
	case slices.Contains(pollingCalls, call):
		return polling
	case slices.Contains(localCalls, call), hasAnyPrefix(call, localFamilies):
		return local
	}
	return blocking
}

// The calls that start communication, so that entering one is progress.
var (
	commonestCalls = []string{"Allreduce", "Irecv", "Send", "Recv", "Isend", "Sendrecv", "Bcast", "Barrier"}
	// These have a nonblocking form too, with an I in front.
	transfers = []string{
		"Send", "Ssend", "Bsend", "Rsend", "Recv", "Mrecv", "Sendrecv", "Sendrecv_replace",
		"Barrier", "Bcast", "Reduce", "Allreduce", "Reduce_scatter", "Reduce_scatter_block", "Scan", "Exscan",
		"Gather", "Gatherv", "Scatter", "Scatterv", "Allgather", "Allgatherv", "Alltoall", "Alltoallv", "Alltoallw",
		"Neighbor_allgather", "Neighbor_allgatherv", "Neighbor_alltoall", "Neighbor_alltoallv", "Neighbor_alltoallw",
	}
	otherStarts = []string{
		"Start", "Startall", "Pready", "Pready_range", "Pready_list", "Comm_dup", "Comm_idup", "Comm_split", "Comm_create",
		"Put", "Get", "Accumulate", "Get_accumulate", "Rput", "Rget", "Raccumulate", "Rget_accumulate",
		"Fetch_and_op", "Compare_and_swap", "Win_fence",
	}
	fileFamilies = []string{"File_read", "File_write", "File_iread", "File_iwrite"}
)

func startsCommunication(symbol string) bool {
	name := strings.TrimPrefix(callOf(symbol), "MPI_")
	if name == "" {
		return false
	}
	isForm := func(call string) bool { return name == call || strings.EqualFold(name, "I"+call) }
	return slices.ContainsFunc(transfers, isForm) || slices.Contains(otherStarts, name) || hasAnyPrefix(name, fileFamilies)
}

// rarity orders the calls, so that the first turns of a watch are the likeliest to be hit.
func rarity(symbol string) int {
	place := slices.Index(commonestCalls, strings.TrimPrefix(callOf(symbol), "MPI_"))
	if place < 0 {
		return len(commonestCalls)
	}
	return place
}

func hasAnyPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
