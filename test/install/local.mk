EXTRA_DIST += test/install/debian.suite test/install/install.sh test/install/manual.suite \
    test/install/packages.txt test/install/slurm-cluster test/install/switches.suite \
    test/install/tarball.suite test/install/verdict.c
