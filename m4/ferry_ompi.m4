# Sets MPICC, MPIRUN, OMPI_INFO, OMPI_SERIES (4.1 or 5.0), OMPI_CPPFLAGS, MPI_LIBS (for MPI
# programs), and OMPI_CFLAGS and OMPI_LIBS (for the components).
AC_DEFUN([FERRY_CHECK_OMPI], [
    AC_ARG_WITH([ompi],
        [AS_HELP_STRING([--with-ompi=DIR], [prefix of Open MPI (default: the one on PATH)])])
    AC_ARG_WITH([ompi-source],
        [AS_HELP_STRING([--with-ompi-source=DIR],
            [unpacked source of that Open MPI, for four headers that 5.0 does not install])])
    AS_CASE([$with_ompi],
        [no], [AC_MSG_ERROR([ferry cannot be built without Open MPI])],
        [''|yes], [ferry_ompi_path=$PATH],
        [ferry_ompi_path=$with_ompi/bin])
    AC_PATH_PROGS([MPICC], [mpicc mpicc.openmpi], [], [$ferry_ompi_path])
    AC_PATH_PROGS([MPIRUN], [mpirun mpirun.openmpi], [], [$ferry_ompi_path])
    AC_PATH_PROG([OMPI_INFO], [ompi_info], [], [$ferry_ompi_path])

    AS_IF([test -n "$MPICC" && ferry_dirs=`"$MPICC" --showme:incdirs 2>/dev/null`],
        [_FERRY_CHECK_OMPI_HEADERS],
        [FERRY_MISSING([Open MPI's mpicc in $ferry_ompi_path, or --with-ompi=DIR], [libopenmpi-dev])])
    AM_CONDITIONAL([OMPI_5], [test "$OMPI_SERIES" = 5.0])
])

AC_DEFUN([_FERRY_CHECK_OMPI_HEADERS], [
    for ferry_dir in $ferry_dirs; do
        test "$ferry_dir" = /usr/include || OMPI_CPPFLAGS="$OMPI_CPPFLAGS -isystem $ferry_dir"
        test -d "$ferry_dir/openmpi" && OMPI_CPPFLAGS="$OMPI_CPPFLAGS -isystem $ferry_dir/openmpi"
    done
    MPI_LIBS=`"$MPICC" --showme:link`
    dnl The host's inline free lists use a 16-byte compare-and-swap.
    AS_CASE([$host_cpu], [x86_64], [OMPI_CFLAGS=-mcx16])
    AC_SUBST([OMPI_CFLAGS])
    AC_SUBST([OMPI_CPPFLAGS])
    AC_SUBST([MPI_LIBS])
    AC_SUBST([OMPI_LIBS])
    AC_SUBST([OMPI_SERIES])

    ferry_saved_cppflags=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $OMPI_CPPFLAGS"
    _FERRY_CHECK_OMPI_SERIES
    AC_CHECK_HEADER([ompi_config.h],
        [_FERRY_CHECK_OMPI_DLOPEN
         AS_IF([test "$OMPI_SERIES" = 5.0], [_FERRY_COMPLETE_OMPI_HEADERS])],
        [FERRY_MISSING([Open MPI's internal headers: an Open MPI configured --with-devel-headers], [libopenmpi-dev])],
        [/* alone */])
    AS_IF([test -z "$ferry_missing"],
        [CPPFLAGS="$ferry_saved_cppflags $OMPI_CPPFLAGS `$PKG_CONFIG --cflags pmix 2>/dev/null`"
         AC_CHECK_HEADER([ompi/mca/pml/pml.h], [],
             [FERRY_MISSING([the headers of libevent, hwloc and PMIx, which Open MPI's own include], [libevent-dev libhwloc-dev libpmix-dev])],
             [#include <ompi_config.h>])])
    CPPFLAGS=$ferry_saved_cppflags
])

AC_DEFUN([_FERRY_CHECK_OMPI_SERIES], [
    AC_MSG_CHECKING([the version of Open MPI])
    AC_COMPUTE_INT([ferry_number],
        [OMPI_MAJOR_VERSION * 10000 + OMPI_MINOR_VERSION * 100 + OMPI_RELEASE_VERSION],
        [#include <mpi.h>],
        [AC_MSG_ERROR([the mpi.h of $MPICC is not Open MPI's. Name an Open MPI with --with-ompi=DIR.])])
    OMPI_SERIES=$((ferry_number / 10000)).$((ferry_number / 100 % 100))
    ferry_ompi_version=$OMPI_SERIES.$((ferry_number % 100))
    AC_MSG_RESULT([$ferry_ompi_version])
    AS_CASE([$OMPI_SERIES],
        [4.1], [OMPI_LIBS="$MPI_LIBS -lopen-rte -lopen-pal"],
        [5.0], [OMPI_LIBS="$MPI_LIBS -lopen-pal `$PKG_CONFIG --libs pmix 2>/dev/null`"],
        [AC_MSG_ERROR([ferry supports Open MPI 4.1 and 5.0, and $MPICC belongs to $ferry_ompi_version. Name another with --with-ompi=DIR.])])
])

AC_DEFUN([_FERRY_CHECK_OMPI_DLOPEN], [
    AC_MSG_CHECKING([whether Open MPI can load plug-ins])
    AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <ompi_config.h>
        _Static_assert(OPAL_HAVE_DL_SUPPORT, "");]])],
        [AC_MSG_RESULT([yes])],
        [AC_MSG_RESULT([no])
         AC_MSG_ERROR([the Open MPI of $MPICC was built with --disable-dlopen, so it cannot load a plug-in such as ferry. docs/installing.md gives the way out.])])
])

# Open MPI 5.0 leaves these out even when it is configured --with-devel-headers. They are copied
# into the build, so that no other header of the source can shadow an installed one.
AC_DEFUN([_FERRY_COMPLETE_OMPI_HEADERS], [
    ferry_absent=
    for ferry_header in opal/mca/threads/pthreads/threads_pthreads.h \
        opal/mca/threads/pthreads/threads_pthreads_mutex.h \
        opal/mca/threads/pthreads/threads_pthreads_threads.h \
        opal/mca/threads/pthreads/threads_pthreads_tsd.h; do
        ferry_found=no
        for ferry_dir in $ferry_dirs; do
            test -f "$ferry_dir/$ferry_header" && ferry_found=yes
            test -f "$ferry_dir/openmpi/$ferry_header" && ferry_found=yes
        done
        test $ferry_found = yes || ferry_absent="$ferry_absent $ferry_header"
    done
    rm -rf ompi-headers
    AS_IF([test -n "$ferry_absent"], [AS_CASE([$with_ompi_source],
        [''|yes|no],
        [FERRY_MISSING([the source of Open MPI $ferry_ompi_version, named with --with-ompi-source=DIR, for headers that are not installed:$ferry_absent], [apt-get source openmpi])],
        [_FERRY_COPY_OMPI_HEADERS])])
])

AC_DEFUN([_FERRY_COPY_OMPI_HEADERS], [
    AC_MSG_CHECKING([the version of the source in $with_ompi_source])
    ferry_source_version=`sed -n 's/^major=//p; s/^minor=/./p; s/^release=/./p' "$with_ompi_source/VERSION" 2>/dev/null | tr -d '\n'`
    AC_MSG_RESULT([${ferry_source_version:-none}])
    AS_IF([test -z "$ferry_source_version"],
        [AC_MSG_ERROR([--with-ompi-source=$with_ompi_source: Open MPI's file VERSION is not there. Name the top folder of its unpacked source, such as openmpi-$ferry_ompi_version.])],
        [test "$ferry_source_version" != "$ferry_ompi_version"],
        [AC_MSG_ERROR([--with-ompi-source=$with_ompi_source holds Open MPI $ferry_source_version, but $MPICC belongs to $ferry_ompi_version. Name the source of that release.])])
    for ferry_header in $ferry_absent; do
        AS_MKDIR_P(["ompi-headers/${ferry_header%/*}"])
        cp "$with_ompi_source/$ferry_header" "ompi-headers/$ferry_header" ||
            AC_MSG_ERROR([--with-ompi-source=$with_ompi_source: $ferry_header is not there.])
    done
    dnl The compiler always runs at the top of the build.
    OMPI_CPPFLAGS="$OMPI_CPPFLAGS -idirafter ompi-headers"
])
