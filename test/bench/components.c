/* Which components Open MPI really uses. It unloads those that lose a selection or decline, so a
 * framework with a single plugin left in the process has no other to use. */
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ucp/api/ucp.h>

#include "bench.h"

typedef struct {
    char prefix[32];
    char names[256];
} search_t;

static int note_plugin(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    search_t *search = data;
    const char *name = strstr(object->dlpi_name, search->prefix);
    /* ferry's loader has the same name as the build that it loads. */
    if (name != NULL && strstr(object->dlpi_name, "/ferry/openmpi-") == NULL) {
        name += strlen(search->prefix);
        size_t used = strlen(search->names);
        snprintf(search->names + used, sizeof(search->names) - used, "%s%.*s", used == 0 ? "" : ",",
                 (int)strcspn(name, "."), name);
    }
    return 0;
}

/* The names of the framework's components that every rank has loaded. */
static json_object *loaded_components(const char *framework)
{
    search_t mine = {.names = ""};
    snprintf(mine.prefix, sizeof(mine.prefix), "/mca_%s_", framework);
    dl_iterate_phdr(note_plugin, &mine);
    /* Open MPI 5.0 has its own components built in. It uses only those that are named, or fails. */
    char variable[32];
    snprintf(variable, sizeof(variable), "OMPI_MCA_%s", framework);
    const char *named = OMPI_MAJOR_VERSION >= 5 ? getenv(variable) : NULL;
    if (named != NULL && mine.names[0] == '\0') {
        snprintf(mine.names, sizeof(mine.names), "%s", named);
    }

    search_t first = mine;
    team_broadcast(&first, sizeof(first));
    if (strcmp(first.names, mine.names) != 0) {
        die("rank 0 has %s \"%s\", but rank %d has \"%s\"", framework, first.names, team_rank,
            mine.names);
    }
    return json_object_new_string(mine.names);
}

typedef struct {
    const char *name;
    const char *path;
} file_search_t;

static int note_file(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    file_search_t *search = data;
    const char *name = strrchr(object->dlpi_name, '/');
    if (name != NULL && strncmp(name + 1, search->name, strlen(search->name)) == 0) {
        search->path = object->dlpi_name;
        return 1; /* the first is the one on the component path */
    }
    return 0;
}

/* The path of the loaded file whose name starts so, which tells one build from another, or "". */
static json_object *loaded_file(const char *name)
{
    file_search_t search = {name, ""};
    dl_iterate_phdr(note_file, &search);
    return json_object_new_string(search.path);
}

json_object *describe_components(void)
{
    json_object *components = json_object_new_object();
    json_object_object_add(components, "pml", loaded_components("pml"));
    json_object_object_add(components, "osc", loaded_components("osc"));
    json_object_object_add(components, "plugin", loaded_file("mca_pml_ferry."));
    json_object_object_add(components, "library", loaded_file("libferry."));
    json_object_object_add(components, "ucx", json_object_new_string(ucp_get_version_string()));
    return components;
}

void answer(const char *key, json_object *value)
{
    /* Rank 0 speaks last, so that no rank is still busy when the driver turns to another job. */
    team_mean(0);
    json_object *reply = json_object_new_object();
    json_object_object_add(reply, key, value);
    if (team_rank == 0) {
        puts(json_object_to_json_string_ext(reply, JSON_C_TO_STRING_PLAIN));
        fflush(stdout);
    }
    json_object_put(reply);
}

int rings_in_team(void)
{
    /* The host overwrites the job's thread level with the one asked for here. */
    int level = 0;
    MPI_Query_thread(&level);
    MPI_T_init_thread(level, &level);
    unsigned long long rings = 0;
    int index = 0;
    if (MPI_T_pvar_get_index("pml_ferry_rings", MPI_T_PVAR_CLASS_GENERIC, &index) == MPI_SUCCESS) {
        MPI_T_pvar_session session;
        MPI_T_pvar_handle handle;
        int count = 0;
        MPI_T_pvar_session_create(&session);
        MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count);
        MPI_T_pvar_read(session, handle, &rings);
        MPI_T_pvar_handle_free(session, &handle);
        MPI_T_pvar_session_free(&session);
    }
    MPI_T_finalize();
    return (int)team_mean((double)rings * team_size);
}
