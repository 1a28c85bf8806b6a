#include "core/helper.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "core/log.h"

#define FOR_EVER (-1)

/* A look costs the program up to 30 us, so they are LAST_LOOK_US apart while a peer may need this
 * process. Only after the helper has been of use do they start from FIRST_LOOK_US, and double. */
#define FIRST_LOOK_US 500
#define DOUBLINGS 3
#define LAST_LOOK_US (FIRST_LOOK_US << DOUBLINGS)
#define LOOKS_PER_DOUBLING 4
/* When nothing has begun for this many looks, and no window is exposed. */
#define LOOKS_UNTIL_RARE 8
#define RARE_LOOK_US 16000
/* A program that has polled within this time is taken to be inside MPI. */
#define AWAY_US 100
/* The rest of FERRY_HOLD_US is for the helper to wake. */
#define HOLD_ALARM_US (FERRY_HOLD_US * 3 / 4)

/* For work that no event will announce, such as a send that waits for room. */
#define FIRST_RETRY_US 50
#define LAST_RETRY_US 8000
/* One more poll follows the last event by this long: see ferry_observer_t's `arm`. */
#define SETTLE_US 1000
/* Messages that nobody waits for are left to gather, rather than wake the helper one by one. */
#define NAP_US 4000
#define ARM_ATTEMPTS 3
#define MAX_EMPTY_WAKEUPS 8
/* A round of a nonblocking collective may have no message to announce its end. */
#define HOST_POLLS 4
#define TIME_SLICE_NS 100000
#define WATCHES_PER_TICK 16

/* What can end a sleep. */
enum {
    ALARM,
    WATCHES,
    NETWORK,
    SOURCES
};

typedef struct ferry_helper {
    ferry_worker_t *worker;
    pthread_t thread;
    pid_t pid; /* of the process that has the thread; 0 if there is none to join */
    /* The program sets the alarm, a timerfd, and so has the helper look without waking it now. The
     * helper's own times are timeouts, so neither can undo the other's. */
    int alarm_fd;
    int watches_fd;
    bool has_membarrier;
    atomic_bool has_given_up;
    atomic_bool must_end;

    /* Read by the watching helper, without the lock */
    atomic_bool is_parked;
    atomic_int waits;
    atomic_int windows;
    atomic_int look_us;
    atomic_uint looks;        /* since the helper was last of use */
    _Atomic uint64_t held_at; /* in ferry_cycles; 0 unless the alarm is set for a held send */
    unsigned looks_until_rare;

    /* Under the lock */
    bool has_started;
    bool is_holding;
    bool is_deferred;
    bool has_helped; /* since it took over, with something that an operation waited for */
    uint64_t taken_at;
    ferry_deferred_t after_call;
    ferry_callback_t after_poll;
    ferry_observer_t observer;
} helper_t;

/* Not by a thread-local variable, whose first use in a loaded library allocates or aborts. */
static bool is_helper_thread(const helper_t *helper)
{
    return helper->pid != 0 && pthread_equal(pthread_self(), helper->thread);
}

static long membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0);
}

static struct timespec to_timespec(int us)
{
    return (struct timespec){us / 1000000, us % 1000000 * 1000L};
}

static void set_alarm(const helper_t *helper, int us)
{
    timerfd_settime(helper->alarm_fd, 0, &(struct itimerspec){.it_value = to_timespec(us)}, NULL);
}

static bool is_insistent(const ferry_worker_t *worker)
{
    return worker->config.progress == FERRY_PROGRESS_ON;
}

static bool is_ending(const helper_t *helper)
{
    return helper->must_end || helper->has_given_up;
}

/* Returns a bit for each of the first `sources` that is ready. */
static unsigned sleep_on(const helper_t *helper, nfds_t sources, int us)
{
    struct pollfd fds[SOURCES] = {[ALARM] = {helper->alarm_fd, POLLIN, 0},
                                  [WATCHES] = {helper->watches_fd, POLLIN, 0},
                                  [NETWORK] = {helper->worker->network_fd, POLLIN, 0}};
    struct timespec timeout = to_timespec(us);
    ppoll(fds, sources, us == FOR_EVER ? NULL : &timeout, NULL);
    unsigned ready = 0;
    for (unsigned i = 0; i < sources; i++) {
        ready |= (unsigned)(fds[i].revents != 0) << i;
    }
    uint64_t expirations;
    if ((ready & 1U << ALARM) && read(helper->alarm_fd, &expirations, sizeof(expirations)) < 0) {
        ready &= ~(1U << ALARM); /* it has been set anew */
    }
    return ready;
}

/* One at a time, since a callback may end any watch. */
static void serve_watches(const helper_t *helper)
{
    struct epoll_event event;
    for (int i = 0; i < WATCHES_PER_TICK && epoll_wait(helper->watches_fd, &event, 1, 0) > 0; i++) {
        ferry_callback_t *callback = event.data.ptr;
        callback->run(callback);
    }
}

static void release(ferry_worker_t *worker)
{
    atomic_store_explicit(&worker->locked, false, memory_order_release);
}

/* Takes the lock if it is free, and the program has not been back since the helper took over. */
static bool retake(helper_t *helper)
{
    ferry_worker_t *worker = helper->worker;
    if (is_ending(helper) || atomic_exchange(&worker->locked, true)) {
        return false;
    }
    if (!worker->is_helping) {
        release(worker);
        return false;
    }
    return true;
}

/* The other half of ferry_worker_trylock. The barrier runs on the program's core too, between its
 * store and its load or around both, so either we see that it has entered, or it sees that the
 * worker is shared. It may have come and gone since, and then the worker is shared no more. */
static bool take_over(helper_t *helper)
{
    ferry_worker_t *worker = helper->worker;
    if (!worker->threaded && helper->has_membarrier) {
        worker->is_shared = true;
        if (membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0) {
            ferry_helper_give_up(worker, "the kernel has refused membarrier");
            return false;
        }
        if (worker->is_entered) {
            return false;
        }
    }
    if (atomic_exchange(&worker->locked, true)) {
        return false;
    }
    if (!worker->is_shared || helper->waits > 0 || is_ending(helper)) {
        release(worker);
        return false;
    }
    if (worker->threaded) {
        worker->is_entered = false; /* a trylock that failed leaves it set */
    }
    if (!worker->is_helping) {
        worker->is_helping = true;
        helper->has_helped = false;
        helper->taken_at = ferry_cycles();
        worker->helping_since_ms = ferry_coarse_ms();
    }
    return true;
}

/* Only a host that is thread-safe runs its callbacks and collectives here. */
static bool poll_host(helper_t *helper)
{
    ferry_worker_t *worker = helper->worker;
    int polls = worker->host_polls_due > 0 ? HOST_POLLS : 0;
    worker->host_polls_due = 0;
    ferry_worker_unlock(worker);
    while (polls-- > 0) {
        worker->host->progress();
    }
    return retake(helper);
}

/* Polls until there is nothing to do; twice, because UCX does not count all that it does. False,
 * with the lock released, if the program wants the worker. */
static bool drain(helper_t *helper, unsigned *events)
{
    ferry_worker_t *worker = helper->worker;
    for (unsigned empty_polls = 0; empty_polls < 2;) {
        if (worker->is_entered || is_ending(helper)) {
            release(worker);
            return false;
        }
        unsigned count = ferry_worker_help(worker);
        if (worker->threaded &&
            (worker->host_polls_due > 0 || !ucs_list_is_empty(&worker->deferred))) {
            if (!poll_host(helper)) {
                return false;
            }
            count++;
        }
        *events |= count;
        empty_polls = count > 0 ? 0 : empty_polls + 1;
    }
    return true;
}

static bool is_under_way(ferry_worker_t *worker)
{
    bool any = !ucs_list_is_empty(&worker->scheduled);
    ferry_observer_t *observer;
    ucs_list_for_each (observer, &worker->observers, in_observers) {
        any = any || (observer->is_under_way != NULL && observer->is_under_way(worker));
    }
    return any;
}

/* Until the program is back. Returns whether the last sleep ended by its alarm. */
static bool help(helper_t *helper)
{
    ferry_worker_t *worker = helper->worker;
    int retry_us = FIRST_RETRY_US;
    unsigned empty_wakeups = 0;
    bool has_timed_out = false;
    unsigned ready = 0;
    /* A held send is no reason to stay, and be woken by each answer. */
    bool came_for_hold = helper->held_at != 0 && helper->windows == 0;
    do {
        if (ready & 1U << WATCHES) {
            serve_watches(helper);
        }
        unsigned events = 0;
        bool naps = false;
        bool is_armed = false;
        bool was_under_way = is_under_way(worker);
        for (int i = 0; i < ARM_ATTEMPTS && !naps && !is_armed; i++) {
            if (!drain(helper, &events)) {
                return false;
            }
            bool is_needed = is_under_way(worker);
            helper->has_helped |= events != 0 && (was_under_way || is_needed);
            naps = !is_insistent(worker) && (came_for_hold ? ucs_list_is_empty(&worker->scheduled)
                                                           : (ready & 1U << NETWORK) && !is_needed);
            is_armed = !naps && ferry_worker_arm(worker);
        }
        came_for_hold = false;
        /* A descriptor that stays readable for nothing must not make this a spin. */
        empty_wakeups = events == 0 && (ready & 1U << NETWORK) ? empty_wakeups + 1 : 0;
        is_armed = is_armed && empty_wakeups < MAX_EMPTY_WAKEUPS;
        retry_us = events != 0 ? FIRST_RETRY_US : FERRY_MIN(2 * retry_us, LAST_RETRY_US);
        int us = naps                                                  ? NAP_US
                 : !is_armed || !ucs_list_is_empty(&worker->scheduled) ? retry_us
                 : has_timed_out && events == 0                        ? FOR_EVER
                                                                       : SETTLE_US;
        release(worker);
        ready = sleep_on(helper, is_armed ? NETWORK + 1 : WATCHES + 1, us);
        has_timed_out = is_armed && ready == 0;
    } while (retake(helper));
    return (ready & 1U << ALARM) != 0;
}

static bool hold_is_due(const helper_t *helper)
{
    uint64_t held_at = helper->held_at;
    return held_at != 0 &&
           ferry_worker_has_passed(helper->worker, held_at, ferry_cycles(), FERRY_HOLD_US / 2);
}

static bool is_wanted(const helper_t *helper)
{
    const ferry_worker_t *worker = helper->worker;
    uint64_t polled_at = worker->polled_at;
    return helper->waits == 0 && (worker->threaded || !worker->is_entered) &&
           (hold_is_due(helper) ||
            ferry_worker_has_passed(worker, polled_at, ferry_cycles(), AWAY_US));
}

static int time_to_next_look(helper_t *helper)
{
    ferry_worker_t *worker = helper->worker;
    if (hold_is_due(helper)) {
        return FERRY_HOLD_US / 4;
    }
    if (helper->is_parked) {
        return FOR_EVER;
    }
    if (is_insistent(worker)) {
        return FIRST_LOOK_US;
    }
    /* Before the news is read: a transfer that begins after that sees this, and sets the alarm. */
    if (helper->looks_until_rare == 0) {
        helper->look_us = RARE_LOOK_US;
    }
    if (!atomic_exchange(&worker->helper_wants_news, true) || helper->windows > 0) {
        helper->looks_until_rare = LOOKS_UNTIL_RARE;
    }
    if (helper->looks_until_rare == 0) {
        return RARE_LOOK_US;
    }
    helper->looks_until_rare--;
    unsigned doublings = helper->looks / LOOKS_PER_DOUBLING;
    int us = FIRST_LOOK_US << doublings;
    helper->looks += us < LAST_LOOK_US;
    helper->look_us = us;
    return us;
}

/* From Linux 6.12 a thread with a short time slice runs as soon as it wakes, rather than at the end
 * of the program's. It gets no larger share. Earlier kernels ignore the field. */
static void ask_for_short_slice(void)
{
    struct {
        uint32_t size;
        uint32_t policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime;
        uint64_t deadline;
        uint64_t period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) == 0 &&
        attributes.policy == SCHED_OTHER) {
        attributes.runtime = TIME_SLICE_NS;
        syscall(SYS_sched_setattr, 0, &attributes, 0);
    }
}

static void *run(void *argument)
{
    helper_t *helper = argument;
    prctl(PR_SET_TIMERSLACK, 1UL);
    ask_for_short_slice();
    /* Here, because it takes milliseconds. */
    if (helper->has_membarrier && membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) != 0) {
        ferry_helper_give_up(helper->worker, "the kernel has refused membarrier");
    }
    while (!is_ending(helper)) {
        bool has_slept = is_wanted(helper) && take_over(helper) && help(helper);
        int us = time_to_next_look(helper);
        if (!has_slept && !is_ending(helper)) {
            sleep_on(helper, ALARM + 1, us);
        }
    }
    return NULL;
}

/* The alarm for a held send comes sooner, and stays. */
static void look_later(helper_t *helper, bool was_of_use)
{
    if (was_of_use) {
        helper->looks = 0;
    }
    int us = helper->look_us;
    if (helper->held_at == 0) {
        set_alarm(helper, was_of_use && us != RARE_LOOK_US ? FIRST_LOOK_US : us);
    }
}

bool ferry_helper_on_lock(ferry_worker_t *worker)
{
    helper_t *helper = worker->helper;
    if (worker->is_helping && !is_helper_thread(helper)) {
        worker->is_helping = false;
        FERRY_NOTIFY(worker, disarm, worker);
        /* A transfer gains only from a long spell, but an origin waits for its target at once. */
        unsigned spell_us = helper->windows > 0 ? FIRST_LOOK_US : LAST_LOOK_US;
        look_later(helper, helper->has_helped && ferry_worker_has_passed(worker, helper->taken_at,
                                                                         ferry_cycles(), spell_us));
    }
    return helper != NULL && !helper->has_membarrier;
}

void ferry_helper_expect_slow(ferry_worker_t *worker)
{
    helper_t *helper = worker->helper;
    worker->helper_wants_news = false;
    if (helper->look_us == RARE_LOOK_US) {
        helper->look_us = LAST_LOOK_US;
        look_later(helper, false);
    }
}

void ferry_helper_count_windows(ferry_worker_t *worker, int change)
{
    if (worker->helper != NULL && change != 0) {
        worker->helper->windows += change;
        ferry_helper_expect(worker);
    }
}

/* The lock orders these, so the count needs no atomic addition. */
static int count_waits(helper_t *helper, int change)
{
    int waits = atomic_load_explicit(&helper->waits, memory_order_relaxed) + change;
    atomic_store_explicit(&helper->waits, waits, memory_order_relaxed);
    return waits;
}

void ferry_helper_begin_wait(ferry_worker_t *worker)
{
    if (worker->helper != NULL) {
        count_waits(worker->helper, 1);
    }
}

void ferry_helper_end_wait(ferry_worker_t *worker)
{
    helper_t *helper = worker->helper;
    if (helper != NULL && count_waits(helper, -1) == 0 && helper->is_parked) {
        helper->is_parked = false;
        look_later(helper, false);
    }
}

static void on_tick(ferry_worker_t *worker)
{
    worker->helper->is_parked = worker->helper->waits > 0;
    serve_watches(worker->helper);
}

/* A handler's sends leave at the end of its poll, and need no alarm. */
static void after_call(ferry_deferred_t *deferred)
{
    helper_t *helper = ucs_container_of(deferred, helper_t, after_call);
    ferry_worker_lock(helper->worker);
    helper->is_deferred = false;
    if (helper->is_holding && helper->held_at == 0) {
        helper->held_at = ferry_cycles();
        set_alarm(helper, HOLD_ALARM_US);
    }
    ferry_worker_unlock(helper->worker);
}

static unsigned after_poll(ferry_callback_t *callback)
{
    helper_t *helper = ucs_container_of(callback, helper_t, after_poll);
    helper->is_holding = false;
    if (helper->held_at != 0) {
        helper->held_at = 0;
        if (!helper->worker->is_helping) {
            look_later(helper, false);
        }
    }
    return 0;
}

void ferry_helper_bound_hold(ferry_worker_t *worker)
{
    helper_t *helper = worker->helper;
    if (helper == NULL || helper->is_holding || worker->is_helping) {
        return;
    }
    helper->is_holding = true;
    ferry_worker_schedule(worker, &helper->after_poll);
    if (!helper->is_deferred) {
        helper->is_deferred = true;
        ferry_worker_defer(worker, &helper->after_call, after_call);
    }
}

bool ferry_helper_watch(ferry_worker_t *worker, int fd, ferry_callback_t *callback)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = callback};
    return worker->helper != NULL &&
           epoll_ctl(worker->helper->watches_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

void ferry_helper_unwatch(ferry_worker_t *worker, int fd)
{
    if (worker->helper != NULL) {
        epoll_ctl(worker->helper->watches_fd, EPOLL_CTL_DEL, fd, NULL);
    }
}

bool ferry_helper_is_running(const ferry_worker_t *worker)
{
    return worker->helper != NULL && !is_ending(worker->helper);
}

uint64_t ferry_helper_away_since_ms(const ferry_worker_t *worker)
{
    return worker->helping_since_ms;
}

void ferry_helper_give_up(const ferry_worker_t *worker, const char *why)
{
    if ((worker->helper == NULL || !atomic_exchange(&worker->helper->has_given_up, true)) &&
        is_insistent(worker)) {
        ferry_log("pml_ferry_progress is on, but %s. This rank goes on without the helper thread, "
                  "so its messages move only inside MPI calls. With auto, this is not reported.",
                  why);
    }
}

static void give_up_for_error(const ferry_worker_t *worker, const char *call, int error)
{
    char why[160];
    snprintf(why, sizeof(why), "%s failed (%s); see ulimit -a", call, strerror(error));
    ferry_helper_give_up(worker, why);
}

/* It inherits the caller's CPU set, and the mask that is set here. */
static void create_thread(helper_t *helper)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    helper->must_end = false;
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&helper->thread, NULL, run, helper);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error != 0) {
        give_up_for_error(helper->worker, "pthread_create", error);
        return;
    }
    helper->pid = getpid();
    pthread_setname_np(helper->thread, "ferry-progress");
}

void ferry_helper_open(ferry_worker_t *worker)
{
    if (worker->config.progress == FERRY_PROGRESS_OFF || worker->network_fd < 0) {
        return;
    }
    long commands = membarrier(MEMBARRIER_CMD_QUERY);
    bool has_membarrier = commands > 0 && (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    /* Without it every call pays for an atomic lock, which only the user may decide. */
    if (!has_membarrier && !worker->threaded && !is_insistent(worker)) {
        return;
    }
    helper_t *helper = malloc(sizeof(*helper));
    if (helper == NULL) {
        give_up_for_error(worker, "malloc", ENOMEM);
        return;
    }
    *helper = (helper_t){.worker = worker,
                         .alarm_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
                         .watches_fd = epoll_create1(EPOLL_CLOEXEC),
                         .has_membarrier = has_membarrier,
                         .is_parked = true,
                         .waits = 1,
                         .look_us = is_insistent(worker) ? FIRST_LOOK_US : LAST_LOOK_US,
                         .looks = DOUBLINGS * LOOKS_PER_DOUBLING,
                         .observer = {.tick = on_tick}};
    ferry_callback_init(&helper->after_poll, after_poll);
    ucs_list_add_tail(&worker->observers, &helper->observer.in_observers);
    worker->helper = helper;
    worker->is_shared = worker->threaded || !has_membarrier;
    if (helper->alarm_fd < 0 || helper->watches_fd < 0) {
        give_up_for_error(worker, "opening a descriptor", errno);
        ferry_helper_close(worker);
    } else {
        create_thread(helper);
    }
}

void ferry_helper_start(ferry_worker_t *worker)
{
    helper_t *helper = worker->helper;
    if (helper == NULL) {
        return;
    }
    if (helper->pid == 0 && !helper->has_given_up) {
        create_thread(helper);
    }
    ferry_worker_lock(worker);
    if (!helper->has_started) {
        helper->has_started = true;
        ferry_helper_end_wait(worker);
    }
    ferry_worker_unlock(worker);
}

/* A child of fork has no such thread, and its alarm is the parent's. */
void ferry_helper_stop(ferry_worker_t *worker)
{
    helper_t *helper = worker->helper;
    if (helper != NULL && helper->pid == getpid() && !is_helper_thread(helper)) {
        helper->must_end = true;
        set_alarm(helper, 1);
        pthread_join(helper->thread, NULL);
        helper->pid = 0;
    }
}

void ferry_helper_close(ferry_worker_t *worker)
{
    helper_t *helper = worker->helper;
    if (helper == NULL) {
        return;
    }
    ferry_helper_stop(worker);
    ferry_callback_cancel(&helper->after_poll);
    ucs_list_del(&helper->observer.in_observers);
    close(helper->alarm_fd);
    close(helper->watches_fd);
    free(helper);
    worker->helper = NULL;
    worker->is_helping = false;
    worker->helper_wants_news = false;
}
