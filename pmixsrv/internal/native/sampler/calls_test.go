package sampler

import "testing"

func TestEachBindingsSymbolGivesTheCName(t *testing.T) {
	for want, symbols := range map[string][]string{
		"MPI_Recv": {
			"MPI_Recv", "PMPI_Recv", "PMPI_Recv_c", "MPI_Recv_f", "mpi_recv__", "pmpi_recv", "MPI_RECV",
			"mpi_recv_f08_", "mpi_recv_f08ts_", "pmpir_recv_f08ts_large_", "MPI_Recv_fts",
		},
		"MPI_Win_allocate": {"mpi_win_allocate_cptr_"},
		"MPI_Comm_f2c":     {"MPI_Comm_f2c"},
		"":                 {"", "mpi_", "MPI__f", "ompi_recv_f", "MPIR_Recv", "main"},
	} {
		for _, symbol := range symbols {
			if got := callOf(symbol); got != want {
				t.Errorf("%q gives %q, want %q", symbol, got, want)
			}
		}
	}
}

func TestOnlyAReturnFromABlockingCallIsProgress(t *testing.T) {
	for call, want := range map[string]callKind{
		"MPI_Wait": blocking, "MPI_Finalize": blocking, "MPI_Get": blocking, "MPI_Comm_split": blocking,
		"MPI_Testany": polling, "MPI_Iprobe": polling, "MPI_Wtime": local, "MPI_Type_commit": local,
	} {
		if got := kindOf(call); got != want {
			t.Errorf("%s is of kind %d, want %d", call, got, want)
		}
	}
}

func TestWhichCallsStartCommunication(t *testing.T) {
	for want, symbols := range map[bool][]string{
		true:  {"MPI_Send", "mpi_iscan_", "MPI_Isendrecv_c", "MPI_Ineighbor_alltoallw", "MPI_Pready", "MPI_Get", "MPI_File_iwrite_at_all"},
		false: {"MPI_Test", "MPI_Iprobe", "MPI_Wtime", "MPI_Get_count", "MPI_Send_init", "MPI_File_get_size", "send", "Send"},
	} {
		for _, symbol := range symbols {
			if startsCommunication(symbol) != want {
				t.Errorf("%s: want %v", symbol, want)
			}
		}
	}
}

func TestAUsersLibraryIsPartOfTheProgram(t *testing.T) {
	for want, objects := range map[bool][]string{
		true:  {"/opt/libmpi_utils.so", "/opt/librttov.so", "/opt/libcudata.so", "/opt/libmodel.so", "/home/a/mpi_app", ""},
		false: {"/usr/lib/libmpi.so.40", "/usr/lib/libmpi_usempif08.so.40", "/usr/lib/librt.so.1", "/usr/lib/mca_pml_ob1.so", "[vdso]"},
	} {
		for _, object := range objects {
			if isProgram(object) != want {
				t.Errorf("%q: want %v", object, want)
			}
		}
	}
}
