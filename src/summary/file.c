#include "summary/file.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "diag/module.h"

/* O_NONBLOCK, or a pipe that nobody reads would hold the job up. */
#define OPEN_FLAGS (O_WRONLY | O_CLOEXEC | O_NONBLOCK)

static ferry_summary_writer_t *load_writer(void)
{
    return (ferry_summary_writer_t *)ferry_module_symbol("summary_json.so", "ferry_summary_write");
}

const char *ferry_summary_file_check(const char *path)
{
    int file = open(path, OPEN_FLAGS | O_CREAT | O_EXCL, 0666);
    if (file >= 0) {
        unlink(path);
    } else if (errno == EEXIST) {
        file = open(path, OPEN_FLAGS | O_CREAT, 0666);
    }
    if (file < 0) {
        return strerror(errno);
    }
    close(file);
    return load_writer() == NULL ? dlerror() : NULL;
}

/* Returns an errno. */
static int write_text(const char *path, const char *text, size_t size)
{
    /* A write past ulimit -f would kill the rank. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
        return EFBIG;
    }
    int file = open(path, OPEN_FLAGS | O_CREAT | O_TRUNC, 0666);
    if (file < 0) {
        return errno;
    }
    fcntl(file, F_SETFL, 0);
    FILE *out = ferry_must(fdopen(file, "w"));
    int error = fwrite(text, 1, size, out) != size ? errno : 0;
    return fclose(out) != 0 ? errno : error;
}

const char *ferry_summary_file_write(ferry_job_t *job, const char *path)
{
    ferry_summary_writer_t *writer = load_writer();
    if (writer == NULL) {
        return dlerror();
    }
    char *text;
    size_t size;
    FILE *out = ferry_must(open_memstream(&text, &size));
    writer(job, out, ferry_matches(path, "*.html"));
    bool is_whole = !ferror(out);
    int error = fclose(out) == 0 && is_whole ? write_text(path, text, size) : ENOMEM;
    free(text);
    return error == EFBIG ? "File too large; see ulimit -f" : error != 0 ? strerror(error) : NULL;
}
