EXTRA_PROGRAMS += test/install/job
test_install_job_SOURCES = test/install/job.c
test_install_job_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CPPFLAGS)
test_install_job_LDADD = $(MPI_LIBS) -ldl

installcheck-local: test/install/job$(EXEEXT)
	@$(top_srcdir)/test/install/installcheck '$(MPIRUN)' '$(componentdir)' '$(bindir)' test/install/job$(EXEEXT)

EXTRA_DIST += test/install/conda.suite test/install/configure.suite test/install/debian.suite \
    test/install/install.sh test/install/installcheck test/install/source.suite \
    test/install/manual.suite test/install/packages.txt test/install/slurm-cluster \
    test/install/switches.suite test/install/tarball.suite test/install/verdict.c
