#include "diag/threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "diag/diag.h"
#include "select/text.h"

#define MIN_INTERVAL_MS 200
/* Words of glibc's thread descriptor after the robust list, which include the start routine. */
#define DESCRIPTOR_WORDS 128
#define INNERMOST_STACK_WORDS 48

typedef struct search {
    uintptr_t words[DESCRIPTOR_WORDS];
    bool (*is_wanted)(const char *library);
} search_t;

static int search_library(struct dl_phdr_info *library, size_t size, void *argument)
{
    (void)size;
    const search_t *search = argument;
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        for (size_t word = 0;
             segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && word < DESCRIPTOR_WORDS;
             word++) {
            if (search->words[word] - library->dlpi_addr - segment->p_vaddr < segment->p_memsz &&
                search->is_wanted(basename(library->dlpi_name))) {
                return true;
            }
        }
    }
    return false;
}

/* Whether a word there points to the code of such a library. The thread may be ending. */
static bool points_into(uintptr_t address, size_t words, bool (*is_wanted)(const char *library))
{
    search_t search = {.is_wanted = is_wanted};
    int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    if (memory >= 0) {
        (void)!pread(memory, search.words, words * sizeof(uintptr_t), (off_t)address);
        close(memory);
    }
    return dl_iterate_phdr(search_library, &search);
}

/* Exactly, since a user's libmpi_utils.so must not pass. One that is left out costs only a proof.
 */
static bool starts_mpi_threads(const char *library)
{
    return ferry_matches(library, "@(lib@(mpi|open-pal|open-rte|pmix|ucs|uct|uct_ib|ferry)|"
                                  "mca_@(pmix_pmix3x|btl_@(tcp|smcuda|openib))).so?(.*)");
}

/* The head of a thread's robust list lies in its descriptor, a little before its start routine. */
static bool is_started_by_mpi(long thread)
{
    uintptr_t head = 0;
    size_t size;
    return syscall(SYS_get_robust_list, thread, &head, &size) == 0 && head != 0 &&
           points_into(head, DESCRIPTOR_WORDS, starts_mpi_threads);
}

static bool is_in_a_wait(ferry_diag_t *diag, long thread)
{
    const ferry_wait_t *wait;
    ucs_list_for_each (wait, &diag->waits, in_waits) {
        if (wait->thread == thread) {
            return true;
        }
    }
    return false;
}

static void read_task_file(long thread, const char *name, char *text, size_t size)
{
    snprintf(text, size, "/proc/self/task/%ld/%s", thread, name);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, size - 1);
    text[FERRY_MAX(length, 0)] = '\0';
    if (file >= 0) {
        close(file);
    }
}

static bool is_pmix(const char *library)
{
    return strstr(library, "pmix") != NULL;
}

/* `call` is the number of a system call, its six arguments and the stack pointer. */
static bool only_a_thread_can_wake(char *call)
{
    unsigned long fields[8];
    for (size_t i = 0; i < sizeof(fields) / sizeof(fields[0]); i++) {
        fields[i] = strtoul(call, &call, 0);
    }
    int operation = (int)fields[2] & FUTEX_CMD_MASK;
    /* pthread_join's is not marked private. It waits while the word holds the thread's id. */
    char joined[48];
    snprintf(joined, sizeof(joined), "/proc/self/task/%u", (unsigned)fields[3]);
    return fields[0] == SYS_futex && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) &&
           fields[4] == 0 && ((fields[2] & FUTEX_PRIVATE_FLAG) || access(joined, F_OK) == 0) &&
           /* PMIx's own thread ends MPI_Comm_accept and its kin. */
           !points_into(fields[7], INNERMOST_STACK_WORDS, is_pmix);
}

/* Adds to `sleeps` a number that grows each time the thread falls asleep anew. */
static bool is_live(ferry_diag_t *diag, long thread, uint64_t *sleeps)
{
    if (is_in_a_wait(diag, thread) || (thread != diag->threads.main && is_started_by_mpi(thread))) {
        return false;
    }
    static const char label[] = "\nvoluntary_ctxt_switches:";
    char text[8192];
    read_task_file(thread, "syscall", text, sizeof(text));
    if (!only_a_thread_can_wake(text)) {
        return true;
    }
    read_task_file(thread, "status", text, sizeof(text));
    const char *switches = strstr(text, label);
    *sleeps += switches != NULL ? 1 + strtoul(switches + strlen(label), NULL, 10) : 0;
    return switches == NULL;
}

static bool any_is_live(ferry_diag_t *diag, uint64_t *sleeps)
{
    DIR *threads = opendir("/proc/self/task");
    if (threads == NULL) {
        return true;
    }
    bool any = false;
    for (struct dirent *entry; !any && (entry = readdir(threads)) != NULL;) {
        any = entry->d_name[0] != '.' && is_live(diag, strtol(entry->d_name, NULL, 10), sleeps);
    }
    closedir(threads);
    return any;
}

bool ferry_main_thread_is_live(ferry_diag_t *diag)
{
    return is_live(diag, diag->threads.main, &(uint64_t){0});
}

/* A thread may wake one that has been looked at, and then sleep. A second pass shows that. */
static ferry_threads_state_t look(ferry_diag_t *diag)
{
    uint64_t first = 0;
    uint64_t second = 0;
    return ferry_main_thread_is_live(diag) ? FERRY_THREADS_WORKING
           : any_is_live(diag, &first) || any_is_live(diag, &second) || first != second
               ? FERRY_THREADS_LIVE
               : FERRY_THREADS_BLOCKED;
}

/* Ids only grow, so no other set of waits has the same newest one and the same size. */
static uint64_t listed_waits(ferry_diag_t *diag)
{
    return ferry_wait_oldest(diag) == NULL
               ? 0
               : ucs_list_tail(&diag->waits, ferry_wait_t, in_waits)->id << 16 |
                     ucs_list_length(&diag->waits);
}

uint64_t ferry_threads_wait_id(ferry_diag_t *diag)
{
    const ferry_threads_t *threads = &diag->threads;
    return threads->state != FERRY_THREADS_WORKING && threads->waits == listed_waits(diag)
               ? threads->waits << 1 | (threads->state == FERRY_THREADS_BLOCKED)
               : 0;
}

void ferry_threads_tick(ferry_diag_t *diag)
{
    ferry_threads_t *threads = &diag->threads;
    uint64_t now_ms = diag->worker->now_ms;
    uint64_t waits = diag->worker->threaded && threads->interval_ms != 0 ? listed_waits(diag) : 0;
    /* Messages make a deadlock unlikely, but wake no thread. */
    if (waits != threads->waits ||
        (diag->last_message_ms == now_ms && threads->state != FERRY_THREADS_BLOCKED)) {
        threads->waits = waits;
        threads->state = FERRY_THREADS_WORKING;
        threads->checked_ms = now_ms;
    } else if (waits != 0 && now_ms - threads->checked_ms >= threads->interval_ms) {
        threads->state = look(diag);
        threads->checked_ms = now_ms;
    }
}

pid_t ferry_thread_id(void)
{
    return (pid_t)syscall(SYS_gettid);
}

void ferry_threads_init(ferry_diag_t *diag, uint64_t stall_ms)
{
    diag->threads = (ferry_threads_t){
        .main = ferry_thread_id(),
        .interval_ms = stall_ms == 0 ? 0 : FERRY_MAX(stall_ms / 2, (uint64_t)MIN_INTERVAL_MS)};
}
