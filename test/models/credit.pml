/*
 * The flow control of src/pt2pt/credit.c, budget.c and send.c. The inlines have the names of the
 * functions there. Each runs under the worker's lock, and so is one atomic step here.
 *
 * Two senders share one receiver's budget, and every message costs 1, as does a step of credit.
 * Active messages from a sender keep their order, and its transport holds ROOM of them. Credit messages may pass each
 * other. The receiver's program takes messages in any order, or insists on the last before any.
 * Fetching an eager RTS is one step. Cancels, failures, pings and RGET are left out.
 *
 * Checked: no deadlock; messages arrive in the order sent; what is held stays within the limit and,
 * for each sender, its allowance and its transport; no send lacks credit if all messages fit the budget.
 *
 * models.suite requires that each BROKEN_ variant fails.
 */
#ifndef ALLOWANCE
#define ALLOWANCE 1
#endif
#ifndef BUDGET
#define BUDGET 1
#endif
#ifndef BLOCKING
#define BLOCKING false /* whether sender 0 waits for each send */
#endif
#ifndef MESSAGES
#define MESSAGES 5 /* from sender 0 */
#endif
#ifndef RIVAL_MESSAGES
#define RIVAL_MESSAGES 1
#endif
#define SENDERS 2
#define ROOM 1
#define TOTAL(s) (s == 0 -> MESSAGES : RIVAL_MESSAGES)

mtype = {EAGER, RTS};

chan forth[SENDERS] = [ROOM] of {mtype, byte};
/* The credit messages under way: 0 for none, or 1 + is_full, by their numbers. */
#define MOST_CREDITS (2 * MESSAGES + 1)

typedef proc {
    /* At the sender */
    byte started;
    byte sent; /* those between are queued */
    byte eager_rts_sent;
    bool is_full;
    byte credit_received;
    byte credits[MOST_CREDITS];
    /* At the receiver */
    byte held;
    bool is_stopped;
    byte credit_sent;
    byte arrived;
    byte received;
    mtype unexpected[MESSAGES]
};

proc p[SENDERS];
byte limit = BUDGET;

#define HELD (p[0].held + p[1].held)
#define FITS(s) (HELD < limit || p[s].held < ALLOWANCE)
#define HAS_CREDIT_MESSAGE(s) (p[s].credit_received < p[s].credit_sent)

inline check() {
    assert(HELD <= limit + SENDERS * (ALLOWANCE + ROOM + 1))
}

inline send_credit(s) {
    p[s].credits[p[s].credit_sent] = 1 + p[s].is_stopped;
    p[s].credit_sent++
}

inline stop(s) {
    if
    :: !p[s].is_stopped -> p[s].is_stopped = true; send_credit(s)
    :: else
    fi
}

/* Any that is under way may come next. */
inline on_credit(s) {
    select(nth : 1 .. p[s].credit_sent);
    if
#ifdef BROKEN_BELIEVES_OLD_CREDIT
    :: p[s].credits[nth - 1] != 0 ->
        p[s].is_full = p[s].credits[nth - 1] - 1;
        p[s].credits[nth - 1] = 0;
        p[s].credit_received++
#else
    :: nth > p[s].credit_received ->
        p[s].is_full = p[s].credits[nth - 1] - 1;
        p[s].credit_received = nth
#endif
    :: else
    fi
}

inline ferry_send_by_protocol(s, number) {
    if
    :: p[s].is_full ->
        assert(MESSAGES + RIVAL_MESSAGES > BUDGET);
        p[s].eager_rts_sent++;
        forth[s]!RTS(number)
    :: else -> forth[s]!EAGER(number)
    fi;
    p[s].sent++
}

/* A send that takes a step of credit has polled first. */
#ifdef BROKEN_NEVER_POLLS
#define HAS_POLLED(s) true
#else
#define HAS_POLLED(s) !HAS_CREDIT_MESSAGE(s)
#endif
#ifdef BROKEN_WAITS_FOR_CREDIT
#define MAY_SEND(s) (HAS_POLLED(s) && !p[s].is_full)
#else
#define MAY_SEND(s) HAS_POLLED(s)
#endif
#define IS_BLOCKED(s) (BLOCKING && s == 0 && (p[s].eager_rts_sent > 0 || p[s].sent < p[s].started))

proctype sender(byte s) {
    byte nth;
end:
    do
    :: atomic {
        if
        :: p[s].started < TOTAL(s) && !IS_BLOCKED(s) -> p[s].started++
        :: p[s].sent < p[s].started && len(forth[s]) < ROOM && MAY_SEND(s) ->
#ifdef BROKEN_SENDS_OVERTAKE
            ferry_send_by_protocol(s, p[s].started - 1)
#else
            ferry_send_by_protocol(s, p[s].sent)
#endif
        :: HAS_CREDIT_MESSAGE(s) -> on_credit(s)
        fi;
        assert(HAS_CREDIT_MESSAGE(s) || p[s].is_full == p[s].is_stopped);
        nth = 0
    }
    od
}

inline ferry_message_fetch(s, which) {
    p[s].unexpected[which] = EAGER;
    p[s].held++;
    p[s].eager_rts_sent--
}

inline resume(s) {
    at = 0;
    do
    :: at == MESSAGES -> p[s].is_stopped = false; send_credit(s); break
    :: at < MESSAGES && p[s].unexpected[at] != RTS -> at++
    :: at < MESSAGES && p[s].unexpected[at] == RTS && FITS(s) -> ferry_message_fetch(s, at)
    :: else -> break
    od;
    at = 0
}

inline resume_if(condition, s) {
    if
    :: p[s].is_stopped && (condition) -> resume(s)
    :: else
    fi
}

inline ferry_budget_give_back(s) {
    if
    :: HELD <= limit * 3 / 4 -> resume_if(true, 0); resume_if(true, 1)
    :: else -> resume_if(p[s].held <= ALLOWANCE / 2, s)
    fi
}

/* The receiver's progress loop. A message that finds its receive posted is taken in the next step. */
proctype arrivals(byte s) {
    mtype what;
    byte nth;
end:
    do
    :: atomic {
        forth[s]?what(nth);
        assert(nth == p[s].arrived);
        p[s].arrived++;
        p[s].unexpected[nth] = what;
        if
        :: !FITS(s) -> stop(s); p[s].held = p[s].held + (what == EAGER)
        :: FITS(s) && what == RTS -> ferry_message_fetch(s, nth)
        :: FITS(s) && what == EAGER -> p[s].held++
        fi;
        check();
        what = 0; nth = 0
    }
    od
}

/* The receiver's program. At any point it may insist on the last message, so the model deadlocks
 * if the arrival of one message depends on another being received. */
proctype program(byte s) {
    byte nth, at;
    do
    :: atomic {
        p[s].received < p[s].arrived ->
        select(nth : 0 .. MESSAGES - 1);
        do
        :: p[s].unexpected[nth] != EAGER && p[s].unexpected[nth] != RTS ->
            nth = (nth + 1) % MESSAGES
        :: else -> break
        od;
        if
        :: p[s].unexpected[nth] == EAGER -> p[s].held--
        :: else -> p[s].eager_rts_sent--
        fi;
        p[s].unexpected[nth] = 0;
        p[s].received++;
        ferry_budget_give_back(s);
        nth = 0
    }
    :: break
    od;
    p[s].arrived == TOTAL(s)
}

/* diag finds a cycle of waits only when nothing else can move. */
proctype on_request() {
    byte at;
end:
    do
    :: atomic {
#ifdef BROKEN_NEVER_GRANTS
        false ->
#else
        timeout && IS_BLOCKED(0) && p[0].eager_rts_sent > 0 ->
#endif
        limit = (FITS(0) -> limit : HELD + 1);
        resume_if(true, 0)
    }
    od
}

init {
    atomic {
        run sender(0); run arrivals(0); run program(0);
        run sender(1); run arrivals(1); run program(1);
        run on_request()
    }
}
