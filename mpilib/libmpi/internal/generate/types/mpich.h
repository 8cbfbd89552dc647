/* MPICH's ABI. Only the front is compiled with this. */
#define GOMPI_MPICH_ABI

typedef long MPI_Aint;
typedef long long MPI_Offset;
typedef long long MPI_Count;

typedef int MPI_Comm, MPI_Datatype, MPI_Errhandler, MPI_Group, MPI_Info;
typedef int MPI_Message, MPI_Op, MPI_Request, MPI_Session, MPI_Win;
typedef struct gompi_file *MPI_File;

typedef struct {
	int MPI_internal[2];
	int MPI_SOURCE, MPI_TAG, MPI_ERROR;
} MPI_Status;

typedef struct gompi_enum *MPI_T_enum;
typedef struct gompi_cvar_handle *MPI_T_cvar_handle;
typedef struct gompi_pvar_handle *MPI_T_pvar_handle;
extern const MPI_T_pvar_handle MPI_T_PVAR_ALL_HANDLES;
typedef struct gompi_pvar_session *MPI_T_pvar_session;
typedef struct gompi_event_registration *MPI_T_event_registration;
typedef struct gompi_event_instance *MPI_T_event_instance;

extern int *const MPI_UNWEIGHTED;
