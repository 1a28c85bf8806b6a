/*
 * The shutdown of src/link/shutdown.c and src/ompi/pml/finalize.c. The inlines have the names of
 * the functions there.
 *
 * Ranks 0 and 1 are one job. Rank 2 is another, which talks to rank 1, and which MPI still
 * connects to it unless DISCONNECTED. Each may send each of its peers an eager message, or an
 * offer whose request it frees, and receives what was sent to it. No barrier comes before
 * MPI_Finalize, and the host's own fence, which is optional, is left out.
 *
 * UCX is taken at its least helpful. A flush needs the peer's progress. What is sent to a process
 * that has gone vanishes without an error. What a process has sent may be lost when it goes, and
 * only then does the peer see an error. Patience may end at any moment.
 *
 * Checked: no deadlock, so every message arrives and every rank ends; no rank of a job sends to
 * another that has gone, or loses its connection to it.
 *
 * models.suite requires that each BROKEN_ variant fails.
 */
#ifndef DISCONNECTED
#define DISCONNECTED false
#endif

mtype = {NOTHING, EAGER, OFFER, ACCEPT, DATA, GOODBYE, TALLY, TALLIED, FLUSH, FLUSHED, RESET};

/* A peer, as one rank sees it. Peers 0 and 1 are the two ends of the link within the job, and
 * peers 2 and 3 those of the link between the jobs. */
#define OWNER(n) ((n + 1) / 2)
#define FAR(n) (n ^ 1)
#define IS_FOREIGN(n) (n >= 2)
#define MUST_HEAR_GOODBYE(n) (IS_FOREIGN(n) && !DISCONNECTED)

typedef peer {
    mtype planned;
    bool has_endpoint;
    bool out_of_use; /* its status is an error */
    bool send_pending;
    bool heard_from;
    bool offered;
    bool delivered;
    bool said_goodbye;
    bool heard_goodbye;
    bool must_part;
    bool closing
};

peer p[4];
chan inbox[4] = [6] of {mtype};
bool muted[3];
bool gone[3];
byte fences[3];
bool awaits_collector;
byte disconnecting;

#define STATUS_OK(n) (p[n].has_endpoint && !p[n].out_of_use)

inline transmit(n, what) {
    assert(IS_FOREIGN(n) || !gone[OWNER(FAR(n))]);
    if
    :: gone[OWNER(FAR(n))]
    :: else -> inbox[FAR(n)]!what
    fi
}

inline ferry_send(n, kind) {
    if
    :: muted[me] || p[n].out_of_use
    :: else -> p[n].has_endpoint = true; transmit(n, kind)
    fi
}

inline say_goodbye(n) {
    if
    :: !p[n].said_goodbye && !p[n].out_of_use -> p[n].said_goodbye = true; ferry_send(n, GOODBYE)
    :: else
    fi
}

inline close_endpoint(n) {
    if
    :: STATUS_OK(n) -> p[n].closing = true; transmit(n, FLUSH)
    :: else
    fi;
    p[n].has_endpoint = false;
    p[n].out_of_use = true
}

inline ferry_shutdown_part(n) {
    p[n].must_part = false;
    if
    :: p[n].has_endpoint || MUST_HEAR_GOODBYE(FAR(n)) -> say_goodbye(n)
    :: else
    fi;
    close_endpoint(n)
}

inline on_frame(n) {
    if
    :: frame == EAGER || frame == DATA -> p[n].heard_from = true; p[n].delivered = true
    :: frame == OFFER -> p[n].heard_from = true; p[n].offered = true
    :: frame == ACCEPT -> p[n].heard_from = true; ferry_send(n, DATA); p[n].send_pending = false
    :: frame == GOODBYE -> p[n].heard_goodbye = true; p[n].must_part = true
    :: frame == TALLY -> ferry_send(n, TALLIED)
    :: frame == TALLIED -> awaits_collector = false
    :: frame == FLUSH -> transmit(n, FLUSHED)
    :: frame == FLUSHED -> p[n].closing = false
    :: frame == RESET -> p[n].out_of_use = true
    fi;
    frame = 0
}

inline send_as_planned(n) {
    if
    :: p[n].planned != NOTHING ->
        p[n].send_pending = p[n].planned == OFFER;
        ferry_send(n, p[n].planned)
    :: else
    fi
}

inline ferry_link_close(n) {
    if
    :: len(inbox[FAR(n)]) > 0 && !gone[OWNER(FAR(n))] ->
        assert(IS_FOREIGN(n));
        do
        :: inbox[FAR(n)]?_
        :: empty(inbox[FAR(n)]) -> break
        od;
        inbox[FAR(n)]!RESET
    :: true
    fi;
    /* Forgetting the rest keeps the search small. */
    do
    :: inbox[n]?_
    :: empty(inbox[n]) -> break
    od;
    p[n].heard_from = 0; p[n].said_goodbye = 0; p[n].heard_goodbye = 0;
    p[n].must_part = 0; p[n].closing = 0
}

inline ferry_shutdown_say_goodbye(n) {
    if
#ifdef BROKEN_LEAVES_THE_ANSWER_TO_A_CHORE
    :: IS_FOREIGN(n) && !p[n].heard_goodbye && (p[n].has_endpoint || p[n].heard_from) ->
#else
    :: IS_FOREIGN(n) && (p[n].heard_goodbye -> MUST_HEAR_GOODBYE(FAR(n))
                                             : p[n].has_endpoint || p[n].heard_from) ->
#endif
        say_goodbye(n)
    :: else
    fi
}

#define RECEIVED(n) (p[n].delivered || p[FAR(n)].planned == NOTHING)
#define DISCONNECTS (DISCONNECTED && IS_FOREIGN(last))

/* What each wait is for once its patience has ended. */
#ifdef BROKEN_NO_WAIT_FOR_FOREIGN_RECEIVER
#define FOREIGN_RECEIVER false
#else
#define FOREIGN_RECEIVER (IS_FOREIGN(last) && p[last].send_pending && STATUS_OK(last))
#endif
#ifdef BROKEN_NO_WAIT_FOR_GOODBYE
#define AWAITED_PEER false
#else
#define AWAITED_PEER (p[last].said_goodbye && STATUS_OK(last) && MUST_HEAR_GOODBYE(last))
#endif
#define CLOSING_PEER (!IS_FOREIGN(first) && p[first].closing)

#if defined BROKEN_NO_FIRST_FENCE
#define MISSING_FENCE 1
#elif defined BROKEN_NO_SECOND_FENCE
#define MISSING_FENCE 2
#else
#define MISSING_FENCE 0
#endif
#define FENCED (me == 2 || fences[1 - me] >= fences[me] || fences[me] == MISSING_FENCE)

/* Rank 1 has two peers. The others have one, so that `first` and `last` are the same. */
proctype rank(byte me; byte first; byte last) {
    mtype frame;
    byte step;

    atomic {
        send_as_planned(first);
        if
        :: last != first -> send_as_planned(last)
        :: else
        fi
    };
    do
    /* Progress */
    :: atomic { inbox[first]?frame -> on_frame(first) }
    :: atomic { inbox[last]?frame -> on_frame(last) }
    :: atomic {
        p[last].must_part && empty(inbox[first]) && empty(inbox[last]) -> ferry_shutdown_part(last)
    }

    /* The program */
    :: atomic { p[first].offered -> p[first].offered = false; ferry_send(first, ACCEPT) }
    :: atomic { p[last].offered -> p[last].offered = false; ferry_send(last, ACCEPT) }
    :: atomic {
        step == 0 && RECEIVED(first) && RECEIVED(last) && !(DISCONNECTS && p[last].send_pending) ->
        disconnecting = disconnecting + DISCONNECTS;
        step++
    }

    /* ferry_pml_shut_down */
    :: atomic {
        step == 1 && !(DISCONNECTS && disconnecting < 2) && !FOREIGN_RECEIVER ->
        if
        :: me == 1 -> awaits_collector = true; ferry_send(first, TALLY)
        :: true
        fi;
        ferry_shutdown_say_goodbye(last);
        step++
    }
    :: atomic { step == 2 && !AWAITED_PEER && !(me == 1 && awaits_collector) -> fences[me]++; step++ }
    :: atomic {
        step == 3 && FENCED -> muted[me] = true; close_endpoint(first); close_endpoint(last); step++
    }
    :: atomic { step == 4 && !CLOSING_PEER -> fences[me]++; step++ }
    :: atomic {
        step == 5 && FENCED ->
        ferry_link_close(first); ferry_link_close(last); gone[me] = true; break
    }
    od
}

init {
    byte n;
    /* The search with DISCONNECTED is larger, so there the job's own traffic is all offers. */
    atomic {
        for (n : 0 .. 3) {
            if
            :: IS_FOREIGN(n) || !DISCONNECTED -> p[n].planned = NOTHING
            :: IS_FOREIGN(n) || !DISCONNECTED -> p[n].planned = EAGER
            :: p[n].planned = OFFER
            fi
        }
        n = 0;
        run rank(0, 0, 0);
        run rank(1, 1, 2);
        run rank(2, 3, 3)
    }
}
