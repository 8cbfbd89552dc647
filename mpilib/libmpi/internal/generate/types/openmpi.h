/* The ABI of Open MPI 4 and 5. Only the front is compiled with this. */
#define GOMPI_OPEN_MPI_ABI

typedef long MPI_Aint;
typedef long long MPI_Offset;
typedef long long MPI_Count;

typedef struct gompi_comm *MPI_Comm;
typedef struct gompi_datatype *MPI_Datatype;
typedef struct gompi_errhandler *MPI_Errhandler;
typedef struct gompi_file *MPI_File;
typedef struct gompi_group *MPI_Group;
typedef struct gompi_info *MPI_Info;
typedef struct gompi_message *MPI_Message;
typedef struct gompi_op *MPI_Op;
typedef struct gompi_request *MPI_Request;
typedef struct gompi_session *MPI_Session;
typedef struct gompi_win *MPI_Win;

typedef struct {
	int MPI_SOURCE, MPI_TAG, MPI_ERROR;
	int MPI_internal[1];
	long MPI_internal_rest;
} MPI_Status;

typedef struct gompi_enum *MPI_T_enum;
typedef struct gompi_cvar_handle *MPI_T_cvar_handle;
typedef struct gompi_pvar_handle *MPI_T_pvar_handle;
typedef struct gompi_pvar_session *MPI_T_pvar_session;
typedef struct gompi_event_registration *MPI_T_event_registration;
typedef struct gompi_event_instance *MPI_T_event_instance;
