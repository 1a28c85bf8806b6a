# Finds the host, and sets MPICC, MPIRUN, OMPI_INFO, OMPI_SERIES (4.1 or 5.0), OMPI_CPPFLAGS,
# MPI_LDFLAGS and MPI_LIBS. It needs no compiler, so that a refusal comes at once.
AC_DEFUN([FERRY_FIND_OMPI], [
    AC_ARG_WITH([ompi],
        [AS_HELP_STRING([--with-ompi=DIR], [prefix of Open MPI (default: the one on PATH)])])
    AS_IF([test "x$with_ompi" = xno], [AC_MSG_ERROR([ferry cannot be built without Open MPI])])
    FERRY_PREFIX_OPTION([ompi])
    ferry_ompi_path=$PATH
    AS_IF([test -n "$with_ompi"], [_FERRY_PREFER_NAMED_OMPI])
    AC_PATH_PROGS([MPICC], [mpicc mpicc.openmpi], [], [$ferry_ompi_path])
    ferry_ompi_path=${MPICC:+${MPICC%/*}:}$ferry_ompi_path
    AC_PATH_PROGS([MPIRUN], [mpirun mpirun.openmpi], [], [$ferry_ompi_path])
    AC_PATH_PROG([OMPI_INFO], [ompi_info], [], [$ferry_ompi_path])

    AS_IF([test -n "$MPICC"],
        [_FERRY_READ_OMPI
         FERRY_FIND_OMPI_HEADERS
         _FERRY_REMEMBER_OMPI],
        [test -n "$with_ompi"],
        [AC_MSG_ERROR([--with-ompi: there is no $with_ompi/bin/mpicc. Name the prefix of Open MPI, which has bin and lib in it.])],
        [FERRY_MISSING([Open MPI's mpicc on PATH, or --with-ompi=DIR], [libopenmpi-dev], [openmpi])])
    AM_CONDITIONAL([OMPI_5], [test "$OMPI_SERIES" = 5.0])
    AC_SUBST([OMPI_CPPFLAGS])
    AC_SUBST([MPI_LDFLAGS])
    AC_SUBST([MPI_LIBS])
    AC_SUBST([OMPI_SERIES])
])

# A module of another MPI may be loaded, and have set these variables.
AC_DEFUN([_FERRY_PREFER_NAMED_OMPI], [
    ferry_ompi_path=$with_ompi/bin
    for ferry_name in MPICC MPIRUN OMPI_INFO; do
        AS_CASE([$ac_configure_args], [*\'$ferry_name=*], [], [AS_UNSET([$ferry_name])])
    done
    AS_IF([test -n "$OPAL_PREFIX" && ! ferry_same_file "$OPAL_PREFIX" "$with_ompi"],
        [AC_MSG_ERROR([OPAL_PREFIX=$OPAL_PREFIX sends the Open MPI in $with_ompi to another's files. Unload that module, or unset the variable.])])
])

# make runs configure again when it has changed, and that may be in a shell without this module or
# conda environment.
AC_DEFUN([_FERRY_REMEMBER_OMPI], [
    ferry_dir=${MPICC%/bin/mpicc}
    AS_IF([test -z "$with_ompi" && test "$OMPI_INFO" = "$ferry_dir/bin/ompi_info"],
        [AS_CASE([$ferry_dir], [''|/usr|*[[\ ,:]]*], [],
            [ac_configure_args="$ac_configure_args '--with-ompi=$ferry_dir'"
             FERRY_HOST_OPTIONS="$FERRY_HOST_OPTIONS --with-ompi=$ferry_dir"])])
])

AC_DEFUN([_FERRY_READ_OMPI], [
    ferry_dirs=`"$MPICC" --showme:incdirs 2>conftest.err` || {
        ferry_cause=`sed 1q conftest.err`
        AC_MSG_ERROR([$MPICC is not Open MPI's, or does not run: $ferry_cause
Name an Open MPI with --with-ompi=DIR.])
    }
    ferry_mpi_h=
    for ferry_dir in ${ferry_dirs:=/usr/include}; do
        test -z "$ferry_mpi_h" && test -f "$ferry_dir/mpi.h" && ferry_mpi_h=$ferry_dir/mpi.h
        test "$ferry_dir" = /usr/include || OMPI_CPPFLAGS="$OMPI_CPPFLAGS -isystem $ferry_dir"
        test -d "$ferry_dir/openmpi" && OMPI_CPPFLAGS="$OMPI_CPPFLAGS -isystem $ferry_dir/openmpi"
    done
    AS_IF([test -z "$ferry_mpi_h"],
        [AC_MSG_ERROR([$MPICC has no mpi.h in $ferry_dirs. Install the development package of this Open MPI (Debian: libopenmpi-dev).])])

    AC_MSG_CHECKING([the version of Open MPI])
    ferry_ompi_version=`for ferry_part in MAJOR MINOR RELEASE; do
        sed -n "s/^#define OMPI_${ferry_part}_VERSION  *//p" "$ferry_mpi_h"; done | paste -s -d . -`
    AC_MSG_RESULT([${ferry_ompi_version:-none}])
    OMPI_SERIES=${ferry_ompi_version%.*}
    AS_CASE([$OMPI_SERIES], [4.1|5.0], [],
        [''], [AC_MSG_ERROR([the mpi.h of $MPICC is not Open MPI's. Name an Open MPI with --with-ompi=DIR.])],
        [AC_MSG_ERROR([ferry supports Open MPI 4.1 and 5.0, and $MPICC belongs to $ferry_ompi_version. Name another with --with-ompi=DIR.])])

    MPI_LIBS=`"$MPICC" --showme:link`
    ferry_libmpi=`ferry_library_in mpi \`"$MPICC" --showme:libdirs\``
    ferry_ompi_libdir=
    AS_IF([test -n "$ferry_libmpi"], [
        ferry_ompi_libdir=`readlink -f "$ferry_libmpi"`
        ferry_ompi_libdir=${ferry_ompi_libdir%/*}
        dnl A wrapper may leave it to a module's LD_LIBRARY_PATH.
        MPI_LDFLAGS=`ferry_search_flags "$ferry_ompi_libdir"`
        MPI_LIBS="$MPI_LDFLAGS $MPI_LIBS"])
    _FERRY_READ_OMPI_INFO
])

# Keeps the host's report in ompi-headers. The user's settings and components have no part in it: an
# earlier ferry may be among those.
AC_DEFUN([_FERRY_READ_OMPI_INFO], [
    AS_MKDIR_P([ompi-headers])
    ferry_report=ompi-headers/ompi_info.txt
    (
        for ferry_name in `env | sed -n 's/^\(OMPI_MCA_[[A-Za-z0-9_]]*\)=.*/\1/p'`; do unset $ferry_name; done
        OMPI_MCA_opal_mca_base_component_path=SYSTEM_DEFAULT "${OMPI_INFO:-false}" --all --parsable
    ) >$ferry_report 2>ompi-headers/ompi_info.err
    ferry_reported_version=`sed -n 's/^ompi:version:full://p' $ferry_report`
    ferry_plugins=`sed -n 's/^path:pkglibdir://p' $ferry_report | sed 1q`
    AS_CASE([$ferry_reported_version], [''|$ferry_ompi_version|$ferry_ompi_version[[!0-9]]*], [],
        [AC_MSG_ERROR([$ferry_mpi_h is of Open MPI $ferry_ompi_version, but $OMPI_INFO reports $ferry_reported_version. Two installations are mixed: look at PATH and LD_LIBRARY_PATH.])])
    AS_IF([grep '^option:dlopen:no' $ferry_report >/dev/null], [FERRY_REFUSE_NO_DLOPEN])
    AS_IF([grep "^config:cli:.*'--enable-mca-direct=[[^']]*pml-" $ferry_report >/dev/null],
        [AC_MSG_ERROR([the Open MPI of $MPICC was built with --enable-mca-direct for a PML, so it can use no other, such as ferry.])])
])

AC_DEFUN([FERRY_REFUSE_NO_DLOPEN],
    [AC_MSG_ERROR([the Open MPI of $MPICC was built with --disable-dlopen, so it cannot load a plug-in such as ferry. docs/installing.md gives the way out.])])

# Sets OMPI_CFLAGS and OMPI_LIBS, for the components. It follows the checks of the libraries.
AC_DEFUN([FERRY_CHECK_OMPI], [
    dnl The host's inline free lists use a 16-byte compare-and-swap.
    AS_CASE([$host_cpu], [x86_64], [OMPI_CFLAGS=-mcx16])
    AS_CASE([$OMPI_SERIES],
        [4.1], [OMPI_LIBS="$MPI_LIBS -lopen-rte -lopen-pal"],
        [5.0], [OMPI_LIBS="$MPI_LIBS -lopen-pal $PMIX_LIBS"])
    AC_SUBST([OMPI_CFLAGS])
    AC_SUBST([OMPI_LIBS])
])
