/* Reads MPI_T variables by name. */
#include "harness/harness.h"

/*
 * MPI_T_init_thread registers every component of the host, which takes far longer than a read, so
 * the interface stays open until MPI_Finalize deletes this attribute of MPI_COMM_SELF.
 */
static int close_tools(MPI_Comm comm, int keyval, void *value, void *extra)
{
    (void)comm;
    (void)keyval;
    (void)value;
    (void)extra;
    return MPI_T_finalize();
}

static void open_tools(void)
{
    static bool is_open;
    if (is_open) {
        return;
    }
    /* The host overwrites the job's thread level with the one asked for here. */
    int level;
    MPI_Query_thread(&level);
    CHECK_EQ(MPI_T_init_thread(level, &level), MPI_SUCCESS);
    int keyval;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close_tools, &keyval, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, keyval, NULL);
    MPI_Comm_free_keyval(&keyval);
    is_open = true;
}

unsigned long long test_pvar(const char *name)
{
    open_tools();
    int index;
    if (MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_GENERIC, &index) != MPI_SUCCESS) {
        FAIL("there is no performance variable %s", name);
    }
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    int count;
    unsigned long long value;
    CHECK_EQ(MPI_T_pvar_session_create(&session), MPI_SUCCESS);
    CHECK_EQ(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count), MPI_SUCCESS);
    CHECK_EQ(count, 1);
    CHECK_EQ(MPI_T_pvar_read(session, handle, &value), MPI_SUCCESS);
    CHECK_EQ(MPI_T_pvar_handle_free(session, &handle), MPI_SUCCESS);
    CHECK_EQ(MPI_T_pvar_session_free(&session), MPI_SUCCESS);
    return value;
}

size_t test_cvar(const char *name)
{
    open_tools();
    int index;
    if (MPI_T_cvar_get_index(name, &index) != MPI_SUCCESS) {
        FAIL("there is no control variable %s", name);
    }
    MPI_Datatype type;
    int type_size;
    CHECK_EQ(MPI_T_cvar_get_info(index, NULL, NULL, NULL, &type, NULL, NULL, NULL, NULL, NULL),
             MPI_SUCCESS);
    CHECK(type != MPI_CHAR);
    MPI_Type_size(type, &type_size);

    MPI_T_cvar_handle handle;
    int count;
    union {
        bool flag;
        unsigned narrow;
        size_t wide;
    } value = {.wide = 0};
    CHECK_EQ(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count), MPI_SUCCESS);
    CHECK_EQ(MPI_T_cvar_read(handle, &value), MPI_SUCCESS);
    CHECK_EQ(MPI_T_cvar_handle_free(&handle), MPI_SUCCESS);
    if (type_size == sizeof(value.flag)) {
        return value.flag;
    }
    return type_size == sizeof(value.narrow) ? value.narrow : value.wide;
}
