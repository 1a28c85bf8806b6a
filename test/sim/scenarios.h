/* Each is also in the list in main.c. */
#ifndef FERRY_TEST_SIM_SCENARIOS_H
#define FERRY_TEST_SIM_SCENARIOS_H

#include "sim.h"

#define SIM_GRANT_LOG "ranks waited for each other only because"

/* traffic.c */
extern const sim_scenario_t sim_matching;
extern const sim_scenario_t sim_communicators;
extern const sim_scenario_t sim_cancel;
extern const sim_scenario_t sim_rings;
extern const sim_scenario_t sim_failure;
extern const sim_scenario_t sim_shutdown;

/* order.c */
extern const sim_scenario_t sim_order;

/* flood.c */
extern const sim_scenario_t sim_flood;

/* waits.c */
extern const sim_scenario_t sim_waits;
extern const sim_scenario_t sim_overlap;
extern const sim_scenario_t sim_deadlock;
extern const sim_scenario_t sim_credit_cycle;

/* windows.c */
extern const sim_scenario_t sim_windows;
extern const sim_scenario_t sim_windows_am;

#endif
