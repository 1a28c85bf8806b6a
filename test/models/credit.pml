/*
 * The credit protocol of src/p2p/credit.c, send.c and receive.c. The inlines have the names of the
 * functions there. Each runs under the link's lock, and so is one atomic step here.
 *
 * Two senders share one receiver's budget. Each starts its sends without waiting, small or large
 * as it likes, and the receiver's program takes them in any order and at any time, the last first
 * included. A small message costs 1 or 2 and a direct rendezvous ticket 2. Parcels between two
 * ranks keep their order, as the link's sequence numbers ensure. Cancels and failures are left out.
 *
 * Checked: no deadlock; messages arrive in the order sent; credit is neither made nor lost; what
 * waits at the receiver fits the window, and the windows fit the budget.
 *
 * models.suite requires that each BROKEN_ variant fails.
 */
#ifndef ALLOWANCE
#define ALLOWANCE 2
#endif
#ifndef BUDGET
#define BUDGET 4
#endif
#ifndef FOREIGN
#define FOREIGN false /* whether sender 0 is of another job */
#endif
#ifndef MESSAGES
#define MESSAGES 4 /* from sender 0 */
#endif
#ifndef RIVAL_MESSAGES
#define RIVAL_MESSAGES 1
#endif
#define SENDERS 2
#define STEADY_WINDOW 4
#define TICKET 2
#define LARGE 3 /* in place of a cost: above the eager limit */

#define MIN(a, b) ((a) < (b) -> (a) : (b))
#define MAX(a, b) ((a) > (b) -> (a) : (b))
#define TOTAL(s) (s == 0 -> MESSAGES : RIVAL_MESSAGES)

mtype = {MESSAGE, ASK, SURRENDER, CREDIT};

/* MESSAGE: its number, and the credit that it took (0 for an offer). ASK: 0, and what is needed.
 * SURRENDER: 0, and what is given back. */
chan forth[SENDERS] = [MESSAGES + 2] of {mtype, byte, byte};
/* CREDIT: the amount, and whether it answers an ask. */
chan back[SENDERS] = [MESSAGES + 1] of {mtype, byte, bool};

typedef partner {
    /* At the sender */
    byte credit = ALLOWANCE;
    byte credit_in_hand;
    bool asking;
    byte started;
    bool surrendered; /* once is enough to meet every other step */
    /* At the receiver */
    byte window = ALLOWANCE;
    byte owed;
    byte arrived;
    byte received;
    byte unexpected[MESSAGES]; /* 1 + the cost of each message that waits */
    /* For the checks alone */
    byte held;
    byte in_transit
};

partner p[SENDERS];
chan starved[SENDERS] = [MESSAGES] of {byte, byte}; /* number and size */
byte budget_left = BUDGET;

#define IS_EAGER(size) (size != LARGE)
#define LACKS_CREDIT(s, size) (IS_EAGER(size) && size > p[s].credit)
#define LENT(s) (p[s].window - ALLOWANCE)

inline check(s) {
    assert(p[s].window ==
           p[s].credit + p[s].credit_in_hand + p[s].in_transit + p[s].held + p[s].owed);
    assert(p[s].window >= ALLOWANCE && LENT(s) <= BUDGET / 2);
    assert(LENT(0) + LENT(1) + budget_left == BUDGET)
}

inline ferry_send_launch(s, nth, size) {
    if
    :: IS_EAGER(size) && !LACKS_CREDIT(s, size) -> amount = size
    :: !IS_EAGER(size) && p[s].credit >= TICKET -> amount = TICKET
    :: !IS_EAGER(size) || LACKS_CREDIT(s, size) -> amount = 0
    fi;
    p[s].credit = p[s].credit - amount;
    p[s].in_transit = p[s].in_transit + amount;
    forth[s]!MESSAGE(nth, amount)
}

inline ask(s, size) {
    p[s].asking = true;
    p[s].credit_in_hand = p[s].credit;
    p[s].credit = 0;
    forth[s]!ASK(0, size)
}

inline ferry_send_start(s, nth, size) {
    if
#ifdef BROKEN_LARGE_SENDS_OVERTAKE
    :: LACKS_CREDIT(s, size) ->
#else
    :: p[s].asking || LACKS_CREDIT(s, size) ->
#endif
        starved[s]!nth, size;
        if
        :: !p[s].asking -> ask(s, size)
        :: else
        fi
    :: else -> ferry_send_launch(s, nth, size)
    fi
}

inline feed_starved(s) {
    do
    :: empty(starved[s]) -> break
    :: nempty(starved[s]) ->
        starved[s]?<nth, size>;
        if
        :: !LACKS_CREDIT(s, size) -> paid_for_some = paid_for_some || IS_EAGER(size)
        :: LACKS_CREDIT(s, size) && paid_for_some -> ask(s, size); break
#ifdef BROKEN_WAITS_FOR_CREDIT
        :: else -> p[s].asking = true; p[s].credit_in_hand = p[s].credit; p[s].credit = 0; break
#else
        :: else
#endif
        fi;
        starved[s]?_, _;
        ferry_send_launch(s, nth, size)
    od
}

inline on_credit(s) {
    p[s].in_transit = p[s].in_transit - amount;
    if
    :: !p[s].asking -> p[s].credit = p[s].credit + amount
    :: p[s].asking && !answers_ask ->
#ifndef BROKEN_FORGETS_RETURNS_WHILE_ASKING
        p[s].credit_in_hand = p[s].credit_in_hand + amount;
#endif
        skip
    :: p[s].asking && answers_ask ->
        p[s].asking = false;
        p[s].credit = p[s].credit_in_hand + amount;
        p[s].credit_in_hand = 0;
        feed_starved(s)
    fi
}

inline surrender_if_idle(s) {
    amount = p[s].credit - ALLOWANCE;
    p[s].credit = ALLOWANCE;
    p[s].in_transit = p[s].in_transit + amount;
    p[s].surrendered = true;
    forth[s]!SURRENDER(0, amount)
}

proctype sender(byte s) {
    byte nth, size, amount;
    bool answers_ask, paid_for_some;
end:
    do
    :: atomic {
        if
        :: p[s].started < TOTAL(s) ->
            select(size : 1 .. LARGE);
            ferry_send_start(s, p[s].started, size);
            p[s].started++
        :: back[s]?CREDIT(amount, answers_ask) -> on_credit(s)
        :: s == 0 && !FOREIGN && !p[s].surrendered && p[s].credit > ALLOWANCE ->
            surrender_if_idle(s)
        fi;
        check(s);
        nth = 0; size = 0; amount = 0; answers_ask = false; paid_for_some = false
    }
    od
}

inline lend(s) {
#ifdef BROKEN_LENDS_WITHOUT_LIMIT
    amount = MIN(wanted, budget_left);
#else
    amount = MIN(wanted, MIN(budget_left, BUDGET / 2 - LENT(s)));
#endif
    budget_left = budget_left - amount;
    p[s].owed = p[s].owed + amount;
    p[s].window = p[s].window + amount
}

inline reclaim(s) {
    amount = MIN(wanted, LENT(s));
    budget_left = budget_left + amount;
    p[s].owed = p[s].owed - amount;
    p[s].window = p[s].window - amount
}

inline pay(s, answers) {
    p[s].in_transit = p[s].in_transit + p[s].owed;
    back[s]!CREDIT(p[s].owed, answers);
    p[s].owed = 0
}

inline ferry_credit_free(s, freed) {
    p[s].held = p[s].held - freed;
    p[s].owed = p[s].owed + freed;
    if
    :: freed > 0 && !(FOREIGN && s == 0) && p[s].owed >= p[s].window / 2 ->
        if
        :: budget_left <= BUDGET / 2 -> wanted = p[s].owed / 2; reclaim(s)
        :: budget_left > BUDGET / 2 && p[s].window < STEADY_WINDOW -> wanted = p[s].window; lend(s)
        :: else
        fi;
        pay(s, false)
    :: else
    fi
}

/* The receiver's progress loop. A message that finds its receive posted is taken in the next step. */
proctype arrivals(byte s) {
    byte nth, cost, amount, wanted;
end:
    do
    :: atomic {
        if
        :: forth[s]?MESSAGE(nth, cost) ->
            assert(nth == p[s].arrived);
            p[s].arrived++;
            p[s].unexpected[nth] = 1 + cost;
            p[s].in_transit = p[s].in_transit - cost;
            p[s].held = p[s].held + cost
        :: forth[s]?ASK(_, cost) ->
            wanted = MAX(p[s].window, cost);
            lend(s);
            pay(s, true)
        :: forth[s]?SURRENDER(_, cost) ->
            p[s].in_transit = p[s].in_transit - cost;
            p[s].owed = p[s].owed + cost;
            wanted = p[s].owed;
            reclaim(s)
        fi;
        check(s);
        nth = 0; cost = 0; amount = 0; wanted = 0
    }
    od
}

/* The receiver's program. At any point it may insist on the last message, so the model deadlocks
 * if the arrival of one message depends on another being received. */
proctype program(byte s) {
    byte nth, amount, wanted;
    do
    :: atomic {
        p[s].received < p[s].arrived ->
        do
        :: nth < MESSAGES - 1 -> nth++
        :: break
        od;
        do
        :: p[s].unexpected[nth] == 0 -> nth = (nth + 1) % MESSAGES
        :: else -> break
        od;
        ferry_credit_free(s, (p[s].unexpected[nth] - 1));
        p[s].unexpected[nth] = 0;
        p[s].received++;
        check(s);
        nth = 0; amount = 0; wanted = 0
    }
    :: break
    od;
    p[s].arrived == TOTAL(s)
}

init {
    atomic {
        run sender(0); run arrivals(0); run program(0);
        run sender(1); run arrivals(1); run program(1)
    }
}
