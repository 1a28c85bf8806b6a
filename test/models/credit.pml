/*
 * The flow control of src/p2p/credit.c, budget.c and send.c. The inlines have the names of the
 * functions there. Each runs under the link's lock, and so is one atomic step here.
 *
 * Two senders share one receiver's budget, and every message costs 1, as does a step of credit.
 * Parcels from a sender keep their order, and its lane holds LANE of them. Notices may pass each
 * other. The receiver's program takes messages in any order, or insists on the last before any.
 * Fetching an early offer is one step. Cancels, failures, pings and tickets are left out.
 *
 * Checked: no deadlock; messages arrive in the order sent; what is held stays within the limit and,
 * for each sender, its allowance and its lane; no send lacks credit if all messages fit the budget.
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
#define LANE 1
#define TOTAL(s) (s == 0 -> MESSAGES : RIVAL_MESSAGES)

mtype = {EAGER, OFFER};

chan forth[SENDERS] = [LANE] of {mtype, byte};
/* The notices under way: 0 for none, or 1 + is_full, by their numbers. */
#define MOST_NOTICES (2 * MESSAGES + 1)

typedef partner {
    /* At the sender */
    byte started;
    byte launched; /* those between are queued */
    byte early_offers_out;
    bool is_full;
    byte notices_heard;
    byte notices[MOST_NOTICES];
    /* At the receiver */
    byte held;
    bool is_stopped;
    byte notices_sent;
    byte arrived;
    byte received;
    mtype unexpected[MESSAGES]
};

partner p[SENDERS];
byte limit = BUDGET;

#define HELD (p[0].held + p[1].held)
#define FITS(s) (HELD < limit || p[s].held < ALLOWANCE)
#define HAS_NOTICE(s) (p[s].notices_heard < p[s].notices_sent)

inline check() {
    assert(HELD <= limit + SENDERS * (ALLOWANCE + LANE + 1))
}

inline notify(s) {
    p[s].notices[p[s].notices_sent] = 1 + p[s].is_stopped;
    p[s].notices_sent++
}

inline stop(s) {
    if
    :: !p[s].is_stopped -> p[s].is_stopped = true; notify(s)
    :: else
    fi
}

/* Any that is under way may come next. */
inline on_notice(s) {
    select(nth : 1 .. p[s].notices_sent);
    if
#ifdef BROKEN_BELIEVES_OLD_NOTICES
    :: p[s].notices[nth - 1] != 0 ->
        p[s].is_full = p[s].notices[nth - 1] - 1;
        p[s].notices[nth - 1] = 0;
        p[s].notices_heard++
#else
    :: nth > p[s].notices_heard ->
        p[s].is_full = p[s].notices[nth - 1] - 1;
        p[s].notices_heard = nth
#endif
    :: else
    fi
}

inline ferry_send_launch(s, number) {
    if
    :: p[s].is_full ->
        assert(MESSAGES + RIVAL_MESSAGES > BUDGET);
        p[s].early_offers_out++;
        forth[s]!OFFER(number)
    :: else -> forth[s]!EAGER(number)
    fi;
    p[s].launched++
}

/* A send that takes a step of credit has polled first. */
#ifdef BROKEN_NEVER_POLLS
#define HAS_POLLED(s) true
#else
#define HAS_POLLED(s) !HAS_NOTICE(s)
#endif
#ifdef BROKEN_WAITS_FOR_CREDIT
#define MAY_LAUNCH(s) (HAS_POLLED(s) && !p[s].is_full)
#else
#define MAY_LAUNCH(s) HAS_POLLED(s)
#endif
#define IS_BLOCKED(s) (BLOCKING && s == 0 && (p[s].early_offers_out > 0 || p[s].launched < p[s].started))

proctype sender(byte s) {
    byte nth;
end:
    do
    :: atomic {
        if
        :: p[s].started < TOTAL(s) && !IS_BLOCKED(s) -> p[s].started++
        :: p[s].launched < p[s].started && len(forth[s]) < LANE && MAY_LAUNCH(s) ->
#ifdef BROKEN_SENDS_OVERTAKE
            ferry_send_launch(s, p[s].started - 1)
#else
            ferry_send_launch(s, p[s].launched)
#endif
        :: HAS_NOTICE(s) -> on_notice(s)
        fi;
        assert(HAS_NOTICE(s) || p[s].is_full == p[s].is_stopped);
        nth = 0
    }
    od
}

inline ferry_message_fetch(s, which) {
    p[s].unexpected[which] = EAGER;
    p[s].held++;
    p[s].early_offers_out--
}

inline relieve(s) {
    at = 0;
    do
    :: at == MESSAGES -> p[s].is_stopped = false; notify(s); break
    :: at < MESSAGES && p[s].unexpected[at] != OFFER -> at++
    :: at < MESSAGES && p[s].unexpected[at] == OFFER && FITS(s) -> ferry_message_fetch(s, at)
    :: else -> break
    od;
    at = 0
}

inline relieve_if(condition, s) {
    if
    :: p[s].is_stopped && (condition) -> relieve(s)
    :: else
    fi
}

inline ferry_budget_give_back(s) {
    if
    :: HELD <= limit * 3 / 4 -> relieve_if(true, 0); relieve_if(true, 1)
    :: else -> relieve_if(p[s].held <= ALLOWANCE / 2, s)
    fi
}

/* The receiver's progress loop. A message that finds its receive posted is taken in the next step. */
proctype arrivals(byte s) {
    mtype kind;
    byte nth;
end:
    do
    :: atomic {
        forth[s]?kind(nth);
        assert(nth == p[s].arrived);
        p[s].arrived++;
        p[s].unexpected[nth] = kind;
        if
        :: !FITS(s) -> stop(s); p[s].held = p[s].held + (kind == EAGER)
        :: FITS(s) && kind == OFFER -> ferry_message_fetch(s, nth)
        :: FITS(s) && kind == EAGER -> p[s].held++
        fi;
        check();
        kind = 0; nth = 0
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
        :: p[s].unexpected[nth] != EAGER && p[s].unexpected[nth] != OFFER ->
            nth = (nth + 1) % MESSAGES
        :: else -> break
        od;
        if
        :: p[s].unexpected[nth] == EAGER -> p[s].held--
        :: else -> p[s].early_offers_out--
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

/* The watch finds a cycle of waits only when nothing else can move. */
proctype on_ask() {
    byte at;
end:
    do
    :: atomic {
#ifdef BROKEN_NEVER_LENDS
        false ->
#else
        timeout && IS_BLOCKED(0) && p[0].early_offers_out > 0 ->
#endif
        limit = (FITS(0) -> limit : HELD + 1);
        relieve_if(true, 0)
    }
    od
}

init {
    atomic {
        run sender(0); run arrivals(0); run program(0);
        run sender(1); run arrivals(1); run program(1);
        run on_ask()
    }
}
