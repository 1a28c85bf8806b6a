# The simulation has its own copy of the sources, which read the clock of test/sim/core/clock.h.
SIM_CPPFLAGS = -I$(top_srcdir)/test/sim $(AM_CPPFLAGS)
sim_link_flags = -Wl,--wrap=process_vm_readv,--wrap=process_vm_writev,--wrap=sched_yield \
    -Wl,--wrap=kill

check_LTLIBRARIES += test/sim/libsim.la
test_sim_libsim_la_SOURCES = $(MATCH_SOURCES) $(datatype_sources) $(core_sources) \
    $(transport_sources) $(self_sources) $(shm_sources) $(pt2pt_sources) $(diag_sources) \
    $(device_sources) $(rma_sources) src/select/text.c \
    test/sim/calls.c test/sim/calls.h \
    test/sim/core/clock.h \
    test/sim/fake.c test/sim/fake.h \
    test/sim/flood.c \
    test/sim/helper.c \
    test/sim/host.c \
    test/sim/memory.c \
    test/sim/model.c test/sim/model.h \
    test/sim/order.c \
    test/sim/scenarios.h \
    test/sim/scheduler.c \
    test/sim/sim.h \
    test/sim/traffic.c \
    test/sim/waits.c \
    test/sim/windows.c
test_sim_libsim_la_CPPFLAGS = $(SIM_CPPFLAGS)

check_PROGRAMS += test/sim/sim
TESTS += test/sim/sim
test_sim_sim_SOURCES = test/sim/main.c
test_sim_sim_CPPFLAGS = $(SIM_CPPFLAGS)
test_sim_sim_LDFLAGS = $(sim_link_flags)
test_sim_sim_LDADD = test/sim/libsim.la $(UCX_LIBS)

# For sim.suite: links SIM_PROGRAM, with the file SIM_SOURCE in place of the library's own.
.PHONY: sim-with-source
sim-with-source:
	$(CC) $(DEFS) $(SIM_CPPFLAGS) $(CPPFLAGS) $(AM_CFLAGS) $(CFLAGS) -w $(sim_link_flags) $(LDFLAGS) \
	    -o '$(SIM_PROGRAM)' '$(SIM_SOURCE)' $(test_sim_sim_OBJECTS) test/sim/.libs/libsim.a \
	    $(UCX_LIBS)
EXTRA_DIST += test/sim/sim.suite

scale_link_flags = -Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc,--wrap=realloc \
    -Wl,--wrap=reallocarray,--wrap=free,--wrap=mmap,--wrap=munmap,--wrap=madvise \
    -Wl,--wrap=shmget,--wrap=shmat
check_PROGRAMS += test/sim/scale/scale
test_sim_scale_scale_SOURCES = \
    test/sim/scale/counts.c \
    test/sim/scale/host.c \
    test/sim/scale/job.h \
    test/sim/scale/main.c \
    test/sim/scale/network.c \
    test/sim/scale/program.c \
    test/sim/scale/scheduler.c
test_sim_scale_scale_CPPFLAGS = $(SIM_CPPFLAGS)
test_sim_scale_scale_LDFLAGS = $(scale_link_flags)
test_sim_scale_scale_LDADD = $(test_sim_sim_LDADD)

# The same as sim-with-source, for scale.suite.
.PHONY: scale-with-source
scale-with-source:
	$(MAKE) sim-with-source sim_link_flags='$(scale_link_flags)' \
	    test_sim_sim_OBJECTS='$(test_sim_scale_scale_OBJECTS)'
EXTRA_DIST += test/sim/scale/scale.suite
