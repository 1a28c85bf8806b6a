/* When to look into a wait, and when to report it. */
#include "diag/watch.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "diag/arbiter.h"
#include "diag/own_standing.h"
#include "diag/report.h"
#include "diag/sockets.h"

/* Polls between two ticks that mean a loop that does little else. */
#define POLLING_RATE 500
/* A longer gap between ticks means that the process was outside MPI, or suspended. */
#define AWAY_MS 2000
#define FIRST_PAUSE_MS 200
/* The proof of a deadlock takes a few rounds, and makes the better report. */
#define PROOF_MS 2000
/* After a signal, ranks that wait get the first chance to report. */
#define IDLE_RANK_DELAY_MS 1500
#define SIGNAL_LIFE_MS 3000

typedef enum phase {
    WATCHING,
    PROVING,   /* a round that looks for a deadlock */
    BORROWING, /* a round that looks for a cycle which credit would end */
    CLAIMING,  /* the right to report */
    EXPLAINING /* a round that gathers all that a report could use */
} phase_t;

static const ferry_watch_host_t *host;
static ferry_watch_settings_t settings;
static struct sigaction old_action;
static _Atomic uint64_t signalled_ms;
static _Atomic uint64_t last_tick_ms;

static ferry_watched_t watched;
static phase_t phase;
static ferry_occasion_t occasion;

static uint64_t to_ms(double seconds)
{
    return (uint64_t)(FERRY_MIN(seconds, 1e12) * 1000);
}

static void own_standing(ferry_standing_t *standing)
{
    ferry_own_standing(host, &watched, standing);
}

bool ferry_watch_is_blocked(bool *is_sure)
{
    ferry_standing_t standing;
    own_standing(&standing);
    *is_sure = standing.serial != 0;
    return standing.blocked;
}

static bool has_claimed(void)
{
    return phase == CLAIMING || phase == EXPLAINING;
}

/* The program's frames, not the link's or the watch's own. */
static uint32_t frames_heard(void)
{
    uint32_t frames = 0;
    for (unsigned kind = FERRY_FRAMES_P2P; kind < FERRY_FRAME_KINDS;
         kind += FERRY_KINDS_PER_BLOCK) {
        frames +=
            kind == FERRY_FRAMES_WATCH ? 0 : ferry_link.frames_heard[kind / FERRY_KINDS_PER_BLOCK];
    }
    return frames;
}

static void observe(uint64_t now_ms)
{
    static uint32_t last_polls;
    static uint32_t last_frames;
    const ferry_wait_t *oldest = ferry_oldest_wait();
    uint64_t serial = oldest != NULL                                  ? oldest->serial
                      : ferry_link.program_has_ended                  ? FERRY_SERIAL_FINALIZING
                      : ferry_link.polls - last_polls >= POLLING_RATE ? FERRY_SERIAL_POLLING
                                                                      : 0;
    bool heard = frames_heard() != last_frames || now_ms - last_tick_ms > AWAY_MS;
    bool moved = heard || ferry_arbiter_has_reopened();
    uint64_t heard_ms = heard ? now_ms : watched.heard_ms;
    last_polls = ferry_link.polls;
    last_frames = frames_heard();
    last_tick_ms = now_ms;

    /* A report that was asked for goes on, whatever the program does meanwhile. */
    bool asked = has_claimed() && occasion == FERRY_ASKED;
    if (serial != watched.serial) {
        ferry_enquiry_end();
        memset(&watched, 0, sizeof(watched));
        watched.serial = serial;
        watched.since_ms = now_ms;
        watched.next_round_ms = now_ms + to_ms(settings.stall_seconds);
        watched.pause_ms = FIRST_PAUSE_MS;
        phase = asked ? phase : WATCHING;
        moved = true;
    }
    watched.heard_ms = heard_ms;
    if (moved) {
        watched.quiet_since_ms = now_ms;
        watched.reported[FERRY_LONG_WAIT] = false;
        if (has_claimed() && occasion == FERRY_LONG_WAIT) {
            phase = WATCHING;
        }
    }
    /* A ruling can come after the wait that it was claimed for. */
    bool claiming = has_claimed() && occasion == FERRY_LONG_WAIT;
    if (!claiming && !watched.reported[FERRY_LONG_WAIT]) {
        ferry_arbiter_withdraw();
    }
}

static void claim(ferry_occasion_t new_occasion)
{
    occasion = new_occasion;
    phase = CLAIMING;
    ferry_arbiter_claim(occasion);
}

static bool is_worth_reporting(void)
{
    ferry_standing_t standing;
    own_standing(&standing);
    /* Once the link is mute there is no arbiter, and all who wait in a fence would say the same. */
    return standing.waiting &&
           (!ferry_link.muted || standing.edge_count > 0 || ferry_link.name.rank == 0);
}

static void keep_watching(uint64_t now_ms)
{
    uint64_t signal_ms = signalled_ms;
    bool waits = watched.serial != 0 && now_ms > watched.quiet_since_ms;
    if (signal_ms != 0 && (waits || now_ms >= signal_ms + IDLE_RANK_DELAY_MS)) {
        signalled_ms = 0;
        if (now_ms < signal_ms + SIGNAL_LIFE_MS) {
            claim(FERRY_ASKED);
        }
        return;
    }
    if (watched.serial == 0 || settings.stall_seconds == 0 || watched.reported[FERRY_DEADLOCK]) {
        return;
    }
    if (settings.patience_seconds > 0 && !watched.reported[FERRY_LONG_WAIT] &&
        now_ms - watched.quiet_since_ms >= to_ms(settings.patience_seconds) + PROOF_MS) {
        if (is_worth_reporting()) {
            claim(FERRY_LONG_WAIT);
        } else {
            watched.quiet_since_ms = now_ms;
        }
    } else if (watched.serial != FERRY_SERIAL_FINALIZING && now_ms >= watched.next_round_ms) {
        phase = PROVING;
        ferry_enquiry_start_round(false);
    }
}

static bool is_deadlocked(const ferry_enquiry_t *enquiry)
{
    const ferry_suspect_t *own = enquiry->suspects[0];
    return own->stuck_on != FERRY_NOT_STUCK && !own->standing->finalizing;
}

/* A rank that joins a stall late learns from the others that it has been reported. */
static bool was_reported(const ferry_enquiry_t *enquiry, ferry_occasion_t as)
{
    for (size_t i = 1; i < enquiry->count; i++) {
        const ferry_suspect_t *suspect = enquiry->suspects[i];
        if (suspect->standing != NULL && suspect->standing->reported[as] &&
            ferry_enquiry_reached(suspect) && !((const ferry_witness_t *)suspect)->asked) {
            return true;
        }
    }
    return false;
}

static bool waits_on_a_dead_network(const ferry_standing_t *standing)
{
    for (uint32_t i = 0; i < standing->edge_count; i++) {
        ferry_name_t name = {ferry_link.name.job, standing->edges[i].rank};
        if (ferry_network_is_dead(ferry_peer_find(name))) {
            return true;
        }
    }
    return false;
}

static void finish_proving(uint64_t now_ms)
{
    const ferry_enquiry_t *enquiry = ferry_enquiry_conclude();
    phase = WATCHING;
    watched.next_round_ms = now_ms + watched.pause_ms;
    uint64_t longest_ms = FERRY_MAX(to_ms(settings.stall_seconds), (uint64_t)FIRST_PAUSE_MS);
    watched.pause_ms = FERRY_MIN(2 * watched.pause_ms, longest_ms);
    if (is_deadlocked(enquiry)) {
        watched.reported[FERRY_DEADLOCK] = was_reported(enquiry, FERRY_DEADLOCK);
        if (!watched.reported[FERRY_DEADLOCK]) {
            claim(FERRY_DEADLOCK);
        }
    } else if (!watched.reported[FERRY_LONG_WAIT] &&
               waits_on_a_dead_network(enquiry->suspects[0]->standing)) {
        claim(FERRY_LONG_WAIT);
    }
}

static void report(void)
{
    const ferry_enquiry_t *enquiry = ferry_enquiry_conclude();
    phase = WATCHING;
    if (occasion == FERRY_LONG_WAIT && is_deadlocked(enquiry)) {
        /* The next round finds it again, and reports it as what it is. */
        watched.reported[FERRY_LONG_WAIT] = true;
        return;
    }
    watched.reported[occasion] = true;
    if (occasion == FERRY_LONG_WAIT &&
        (was_reported(enquiry, FERRY_LONG_WAIT) || was_reported(enquiry, FERRY_DEADLOCK))) {
        return;
    }
    const char *abort_by = occasion == FERRY_DEADLOCK && settings.deadlock_abort ? "deadlock_abort"
                           : occasion != FERRY_ASKED && settings.abort           ? "stall_abort"
                                                                                 : NULL;
    ferry_report(enquiry, occasion, abort_by);
    if (abort_by != NULL) {
        ferry_link.host->abort_job();
    }
}

static void follow_claim(void)
{
    ferry_ruling_t ruling = ferry_arbiter_poll();
    if (ruling == FERRY_RULING_DENIED) {
        watched.denied_ms = ferry_link.now_ms;
        watched.reported[occasion] = true;
        phase = WATCHING;
    } else if (ruling == FERRY_RULING_GRANTED && occasion == FERRY_DEADLOCK) {
        report();
    } else if (ruling == FERRY_RULING_GRANTED) {
        phase = EXPLAINING;
        ferry_enquiry_start_round(true);
    }
}

/* Whatever the settings: this keeps a program going, and reports nothing. */
static void consider_borrowing(void)
{
    bool is_sure;
    if (phase == WATCHING && !ferry_link.muted && host->lacks_credit() &&
        ferry_watch_is_blocked(&is_sure)) {
        phase = BORROWING;
        ferry_enquiry_start_round(true);
    }
}

static void follow_borrowing(void)
{
    ferry_enquiry_for_each_in_cycle(host->ask_for_credit);
    if (ferry_enquiry_round_is_over()) {
        phase = WATCHING;
    }
}

static void tick(void)
{
    uint64_t now_ms = ferry_link.now_ms;
    observe(now_ms);
    if (ferry_link.failing_peers > 0) {
        /* The error that is about to come says more. */
        return;
    }
    if (phase == WATCHING) {
        keep_watching(now_ms);
        consider_borrowing();
    } else if (phase == BORROWING) {
        follow_borrowing();
    } else if (phase == CLAIMING) {
        follow_claim();
    } else if (phase == PROVING && ferry_enquiry_round_is_over()) {
        finish_proving(now_ms);
    } else if (phase == EXPLAINING && ferry_enquiry_round_is_over()) {
        report();
    }
}

static void on_signal(int number)
{
    (void)number;
    static const char away[] = "ferry: rank 0 is busy outside MPI. A rank that is inside it, if "
                               "there is one, will report.\n";
    int saved_errno = errno;
    signalled_ms = ferry_coarse_ms();
    if (ferry_link.name.rank == 0 && signalled_ms - last_tick_ms > AWAY_MS) {
        (void)!write(STDERR_FILENO, away, sizeof(away) - 1);
    }
    errno = saved_errno;
}

void ferry_watch_open(const ferry_watch_host_t *new_host,
                      const ferry_watch_settings_t *new_settings)
{
    static ferry_observer_t observer = {.tick = tick};
    static ferry_enquiry_host_t enquiry_host = {.own_standing = own_standing};
    host = new_host;
    settings = *new_settings;
    enquiry_host.holdings = host->holdings;
    watched.heard_ms = ferry_coarse_ms();
    last_tick_ms = watched.heard_ms;
    phase = WATCHING;
    ferry_enquiry_listen(&enquiry_host);
    /* The ranks of one stall do not all reach it at the same moment. */
    uint64_t quiet_ms[FERRY_OCCASIONS] = {
        [FERRY_DEADLOCK] = 2 * to_ms(settings.stall_seconds) + 10000,
        [FERRY_LONG_WAIT] = to_ms(settings.patience_seconds) + 5000,
        [FERRY_ASKED] = SIGNAL_LIFE_MS};
    ferry_arbiter_listen(quiet_ms);
    ucs_list_add_tail(&ferry_link.observers, &observer.in_observers);
    if (settings.signal != 0) {
        sigaction(settings.signal,
                  &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART},
                  &old_action);
    }
}

void ferry_watch_close(void)
{
    if (settings.signal != 0) {
        sigaction(settings.signal, &old_action, NULL);
        settings.signal = 0;
    }
    ferry_enquiry_end();
}
