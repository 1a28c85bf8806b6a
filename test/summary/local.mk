check_PROGRAMS += test/summary/job test/summary/synthetic
test_summary_job_SOURCES = test/summary/job.c
test_summary_job_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
test_summary_job_CFLAGS = $(AM_CFLAGS) -g
test_summary_job_LDADD = $(MPI_TEST_LDADD)
test_summary_synthetic_SOURCES = test/summary/synthetic.c
test_summary_synthetic_LDADD = libferry.la

EXTRA_DIST += test/summary/summary.suite test/summary/packages.txt
