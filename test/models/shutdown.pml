/*
 * The shutdown of src/transport/shutdown.c and src/ompi/pml/finalize.c. The inlines have the names of
 * the functions there.
 *
 * Ranks 0 and 1 are one job. Rank 2 is another, which talks to rank 1, and which MPI still
 * connects to it unless DISCONNECTED. Each may send each of its peers an eager message, or an
 * RTS whose request it frees, and receives what was sent to it. No barrier comes before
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

mtype = {NOTHING, EAGER, RTS, CTS, DATA, FIN, TALLY, TALLIED, FLUSH, FLUSHED, RESET};

/* A peer, as one rank sees it. Peers 0 and 1 are the two ends of the connection within the job, and
 * peers 2 and 3 those of the one between the jobs. */
#define OWNER(n) ((n + 1) / 2)
#define FAR(n) (n ^ 1)
#define IS_FOREIGN(n) (n >= 2)
#define NEEDS_FIN(n) (IS_FOREIGN(n) && !DISCONNECTED)

typedef peer {
    mtype planned;
    bool has_endpoint;
    bool out_of_use; /* its status is an error */
    bool send_pending;
    bool heard_from;
    bool has_rts;
    bool delivered;
    bool fin_sent;
    bool fin_received;
    bool must_answer;
    bool closing
};

peer p[4];
chan inbox[4] = [6] of {mtype};
bool endpoints_closed[3];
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

inline ferry_send(n, what) {
    if
    :: endpoints_closed[me] || p[n].out_of_use
    :: else -> p[n].has_endpoint = true; transmit(n, what)
    fi
}

inline send_fin(n) {
    if
    :: !p[n].fin_sent && !p[n].out_of_use -> p[n].fin_sent = true; ferry_send(n, FIN)
    :: else
    fi
}

inline close_endpoints(n) {
    if
    :: STATUS_OK(n) -> p[n].closing = true; transmit(n, FLUSH)
    :: else
    fi;
    p[n].has_endpoint = false;
    p[n].out_of_use = true
}

inline ferry_shutdown_answer_fin(n) {
    p[n].must_answer = false;
    if
    :: p[n].has_endpoint || NEEDS_FIN(FAR(n)) -> send_fin(n)
    :: else
    fi;
    close_endpoints(n)
}

inline dispatch(n) {
    if
    :: type == EAGER || type == DATA -> p[n].heard_from = true; p[n].delivered = true
    :: type == RTS -> p[n].heard_from = true; p[n].has_rts = true
    :: type == CTS -> p[n].heard_from = true; ferry_send(n, DATA); p[n].send_pending = false
    :: type == FIN -> p[n].fin_received = true; p[n].must_answer = true
    :: type == TALLY -> ferry_send(n, TALLIED)
    :: type == TALLIED -> awaits_collector = false
    :: type == FLUSH -> transmit(n, FLUSHED)
    :: type == FLUSHED -> p[n].closing = false
    :: type == RESET -> p[n].out_of_use = true
    fi;
    type = 0
}

inline send_as_planned(n) {
    if
    :: p[n].planned != NOTHING ->
        p[n].send_pending = p[n].planned == RTS;
        ferry_send(n, p[n].planned)
    :: else
    fi
}

inline ferry_transports_close(n) {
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
    p[n].heard_from = 0; p[n].fin_sent = 0; p[n].fin_received = 0;
    p[n].must_answer = 0; p[n].closing = 0
}

inline ferry_shutdown_send_fins(n) {
    if
#ifdef BROKEN_LEAVES_THE_ANSWER_TO_A_CALLBACK
    :: IS_FOREIGN(n) && !p[n].fin_received && (p[n].has_endpoint || p[n].heard_from) ->
#else
    :: IS_FOREIGN(n) && (p[n].fin_received -> NEEDS_FIN(FAR(n))
                                             : p[n].has_endpoint || p[n].heard_from) ->
#endif
        send_fin(n)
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
#ifdef BROKEN_NO_WAIT_FOR_FIN
#define AWAITED_PEER false
#else
#define AWAITED_PEER (p[last].fin_sent && STATUS_OK(last) && NEEDS_FIN(last))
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
    mtype type;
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
    :: atomic { inbox[first]?type -> dispatch(first) }
    :: atomic { inbox[last]?type -> dispatch(last) }
    :: atomic {
        p[last].must_answer && empty(inbox[first]) && empty(inbox[last]) -> ferry_shutdown_answer_fin(last)
    }

    /* The program */
    :: atomic { p[first].has_rts -> p[first].has_rts = false; ferry_send(first, CTS) }
    :: atomic { p[last].has_rts -> p[last].has_rts = false; ferry_send(last, CTS) }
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
        ferry_shutdown_send_fins(last);
        step++
    }
    :: atomic { step == 2 && !AWAITED_PEER && !(me == 1 && awaits_collector) -> fences[me]++; step++ }
    :: atomic {
        step == 3 && FENCED -> endpoints_closed[me] = true; close_endpoints(first); close_endpoints(last); step++
    }
    :: atomic { step == 4 && !CLOSING_PEER -> fences[me]++; step++ }
    :: atomic {
        step == 5 && FENCED ->
        ferry_transports_close(first); ferry_transports_close(last); gone[me] = true; break
    }
    od
}

init {
    byte n;
    /* The search with DISCONNECTED is larger, so there the job's own traffic is all RTS. */
    atomic {
        for (n : 0 .. 3) {
            if
            :: IS_FOREIGN(n) || !DISCONNECTED -> p[n].planned = NOTHING
            :: IS_FOREIGN(n) || !DISCONNECTED -> p[n].planned = EAGER
            :: p[n].planned = RTS
            fi
        }
        n = 0;
        run rank(0, 0, 0);
        run rank(1, 1, 2);
        run rank(2, 3, 3)
    }
}
