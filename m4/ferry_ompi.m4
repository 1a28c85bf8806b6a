# Sets MPICC, MPIRUN, OMPI_INFO, OMPI_CPPFLAGS, MPI_LIBS (for MPI programs), and OMPI_CFLAGS
# and OMPI_LIBS (for the components).
AC_DEFUN([FERRY_CHECK_OMPI], [
    AC_ARG_WITH([ompi],
        [AS_HELP_STRING([--with-ompi=DIR], [prefix of Open MPI (default: the one on PATH)])])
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
])

AC_DEFUN([_FERRY_CHECK_OMPI_HEADERS], [
    for ferry_dir in $ferry_dirs; do
        test "$ferry_dir" = /usr/include || OMPI_CPPFLAGS="$OMPI_CPPFLAGS -isystem $ferry_dir"
        test -d "$ferry_dir/openmpi" && OMPI_CPPFLAGS="$OMPI_CPPFLAGS -isystem $ferry_dir/openmpi"
    done
    MPI_LIBS=`"$MPICC" --showme:link`
    OMPI_LIBS="$MPI_LIBS -lopen-rte -lopen-pal"
    dnl The host's inline free lists use a 16-byte compare-and-swap.
    AS_CASE([$host_cpu], [x86_64], [OMPI_CFLAGS=-mcx16])
    AC_SUBST([OMPI_CFLAGS])
    AC_SUBST([OMPI_CPPFLAGS])
    AC_SUBST([MPI_LIBS])
    AC_SUBST([OMPI_LIBS])

    ferry_saved_cppflags=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $OMPI_CPPFLAGS"
    AC_CHECK_HEADER([ompi/mca/pml/pml.h],
        [AC_MSG_CHECKING([whether Open MPI is of the 4.1 series])
         AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>
             _Static_assert(OMPI_MAJOR_VERSION == 4 && OMPI_MINOR_VERSION == 1, "");]])],
             [AC_MSG_RESULT([yes])],
             [AC_MSG_RESULT([no])
              AC_MSG_ERROR([ferry supports Open MPI 4.1, and $MPICC belongs to another series. Name a 4.1 with --with-ompi=DIR.])])],
        [FERRY_MISSING([Open MPI's internal headers: an Open MPI configured --with-devel-headers], [libopenmpi-dev libevent-dev])],
        [#include <ompi_config.h>])
    CPPFLAGS=$ferry_saved_cppflags
])
