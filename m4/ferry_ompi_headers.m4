# Open MPI's internal headers: those that are installed, and otherwise those of its source.
#
#     ompi-headers/source    the headers of --with-ompi-source, as they are
#     ompi-headers/include   what configure derives, and what it picks from the source
#
# The compiler always runs at the top of the build, so flags name these by relative paths.

# Sets ferry_headers to "installed" or "source". It needs no compiler.
AC_DEFUN([FERRY_FIND_OMPI_HEADERS], [
    AC_ARG_WITH([ompi-source],
        [AS_HELP_STRING([--with-ompi-source=TARBALL_OR_DIR],
            [source of the same release of Open MPI, for the internal headers that its installation lacks])])
    FERRY_NEEDS_EQUALS([--with-ompi-source], [$with_ompi_source])
    AS_CASE([$with_ompi_source], [yes|no], [with_ompi_source=])

    ferry_headers=source
    ferry_absent=
    _FERRY_INSTALLED_HEADER([opal_config.h], [
        ferry_headers=installed
        AS_IF([grep '^#define OPAL_HAVE_DL_SUPPORT 0' "$ferry_file" >/dev/null], [FERRY_REFUSE_NO_DLOPEN])])
    dnl Open MPI 5.0 leaves these out even when it is configured --with-devel-headers.
    AS_IF([test $ferry_headers$OMPI_SERIES = installed5.0], [
        for ferry_header in '' _mutex _threads _tsd; do
            ferry_header=opal/mca/threads/pthreads/threads_pthreads$ferry_header.h
            _FERRY_INSTALLED_HEADER([$ferry_header], [], [ferry_absent="$ferry_absent $ferry_header"])
        done])
    AS_IF([test $ferry_headers = source && test -z "$ferry_reported_version"],
        [ferry_cause="is not installed."
         test -z "$OMPI_INFO" || ferry_cause="failed: `sed 3q ompi-headers/ompi_info.err`"
         AC_MSG_ERROR([the Open MPI of $MPICC has no internal headers, so configure must ask its ompi_info how it was built. That $ferry_cause])])

    AS_IF([test -n "$with_ompi_source"], [_FERRY_UNPACK_OMPI_SOURCE],
        [test $ferry_headers = source], [_FERRY_ASK_FOR_SOURCE([its internal headers are not installed])],
        [test -n "$ferry_absent"], [_FERRY_ASK_FOR_SOURCE([these headers are not installed:$ferry_absent])])

    dnl This way is for users without root.
    AS_IF([test "$ferry_headers$prefix" = sourceNONE && test ! -w "$ac_default_prefix" && test -d "$HOME"],
        [ac_default_prefix=$HOME/.local])

    rm -rf ompi-headers/include
    AS_MKDIR_P([ompi-headers/include])
    dnl The prefix of another library may hold another MPI. -I comes before every -isystem.
    printf '#pragma GCC system_header\n#include "%s"\n' "$ferry_mpi_h" >ompi-headers/include/mpi.h
    OMPI_CPPFLAGS="-Iompi-headers/include $OMPI_CPPFLAGS"
])

# _FERRY_INSTALLED_HEADER(name, if found as $ferry_file, if not)
AC_DEFUN([_FERRY_INSTALLED_HEADER], [
    ferry_file=
    for ferry_dir in $ferry_dirs; do
        test -f "$ferry_dir/$1" && ferry_file=$ferry_dir/$1
        test -f "$ferry_dir/openmpi/$1" && ferry_file=$ferry_dir/openmpi/$1
    done
    AS_IF([test -n "$ferry_file"], [$2], [$3])
])

# _FERRY_ASK_FOR_SOURCE(reason)
AC_DEFUN([_FERRY_ASK_FOR_SOURCE], [
    ferry_tarball=openmpi-$ferry_ompi_version.tar.bz2
    ferry_where="Get https://download.open-mpi.org/release/open-mpi/v$OMPI_SERIES/$ferry_tarball
(Debian's orig tarball or an unpacked tree will do too)"
    AS_CASE([$ferry_reported_version], [*[[!0-9.]]*],
        [ferry_tarball=openmpi-$ferry_reported_version.tar.gz
         ferry_where="$ferry_reported_version is not a release, so get its source from those who built it"])
    ferry_line=`printf '%s\n' "$as_myself$ac_configure_args" |
        sed "s/ '--with[[a-z]]*-ompi-source[[^']]*'//g; s/ '\([[-A-Za-z0-9_=.,\/+:]]*\)'/ \1/g"`
    AC_MSG_ERROR([ferry needs the source of Open MPI $ferry_ompi_version, named with --with-ompi-source=TARBALL_OR_DIR, since $1.
$ferry_where, and run:

    ${FERRY_CONFIGURE_COMMAND:-$ferry_line} --with-ompi-source=$ferry_tarball

Only headers are read from it. Open MPI is neither built nor changed.])
])

AC_DEFUN([_FERRY_UNPACK_OMPI_SOURCE], [
    with_ompi_source=`ferry_absolute "$with_ompi_source"`
    AC_MSG_CHECKING([for the source of Open MPI $ferry_ompi_version])
    AS_IF([ferry_cause=`$SHELL "$srcdir/config/unpack-ompi-source" "$with_ompi_source" $ferry_ompi_version ompi-headers/source 2>&AS_MESSAGE_LOG_FD`],
        [AC_MSG_RESULT([$with_ompi_source])],
        [AC_MSG_RESULT([no])
         AC_MSG_ERROR([--with-ompi-source: $with_ompi_source $ferry_cause])])
    FERRY_HOST_OPTIONS="$FERRY_HOST_OPTIONS --with-ompi-source=`pwd`/ompi-headers/source"
    AS_CASE([$ferry_headers$ferry_reported_version], [source*[[!0-9.]]*],
        [AC_MSG_WARN([Open MPI $ferry_reported_version is not a release. Make sure that the source is the one that it was built from.])])
])

# Completes OMPI_CPPFLAGS. It follows FERRY_CHECK_OMPI.
AC_DEFUN([FERRY_CHECK_OMPI_HEADERS], [
    AS_IF([test $ferry_headers = source], [_FERRY_DERIVE_OMPI_HEADERS], [_FERRY_USE_INSTALLED_HEADERS])
])

AC_DEFUN([_FERRY_USE_INSTALLED_HEADERS], [
    dnl Only these are copied, so that no other header of the source can shadow an installed one.
    for ferry_header in $ferry_absent; do
        AS_MKDIR_P(["ompi-headers/include/${ferry_header%/*}"])
        { echo '#pragma GCC system_header' && cat "ompi-headers/source/$ferry_header"; } >"ompi-headers/include/$ferry_header" ||
            AC_MSG_ERROR([--with-ompi-source: $with_ompi_source lacks $ferry_header.])
    done
    ferry_saved_cppflags=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $HWLOC_CFLAGS $OMPI_CPPFLAGS $PMIX_CFLAGS"
    AC_CHECK_HEADER([ompi/mca/pml/pml.h], [],
        [FERRY_MISSING([the headers of libevent, which Open MPI's own include], [libevent-dev], [libevent])],
        [#include <ompi_config.h>])
    CPPFLAGS=$ferry_saved_cppflags
    FERRY_SUMMARY([Headers], [installed with it${ferry_absent:+, and the rest from $with_ompi_source}])
])

AC_DEFUN([_FERRY_DERIVE_OMPI_HEADERS], [
    AS_IF([test "$cross_compiling" = yes],
        [AC_MSG_ERROR([headers from --with-ompi-source are proved by running a program, which a cross build cannot do])])
    for ferry_dir in '' /opal/include /ompi/include /orte/include; do
        test -d ompi-headers/source$ferry_dir && OMPI_CPPFLAGS="$OMPI_CPPFLAGS -isystem ompi-headers/source$ferry_dir"
    done
    dnl ferry never calls libevent, which may be inside the host. With its types left incomplete, no
    dnl layout can depend on a guess at them.
    AS_MKDIR_P([ompi-headers/include/event2])
    for ferry_header in event.h event2/event.h event2/event_struct.h event2/thread.h; do
        printf '%s\n' '#pragma GCC system_header' 'struct event;' 'struct event_base;' \
            'typedef void (*event_callback_fn)(int, short, void *);' >ompi-headers/include/$ferry_header
    done

    AC_MSG_CHECKING([the headers against the libraries of Open MPI])
    AS_CASE([$host_cpu], [x86_64], [ferry_choices='1 0'], [ferry_choices='0 1'])
    ferry_first=
    for ferry_cswap in $ferry_choices none; do
        AS_IF([test $ferry_cswap = none],
            [AC_MSG_RESULT([no])
             AC_MSG_ERROR([the headers of $with_ompi_source do not fit the Open MPI of $MPICC:
$ferry_first
The source is incomplete, or one of the two was patched. Name the very source that this Open MPI was built from.])])
        ferry_cause=`$SHELL "$srcdir/config/derive-opal-config" $ferry_report "$ferry_mpi_h" $ferry_cswap 2>&1 >ompi-headers/include/opal_config.h` ||
            AC_MSG_ERROR([no opal_config.h can be derived for the Open MPI of $MPICC: $ferry_cause.])
        ferry_proof=`COMPILE="$CC $CPPFLAGS -D_GNU_SOURCE -DNDEBUG -std=c11 -pthread $OMPI_CFLAGS $HWLOC_CFLAGS $OMPI_CPPFLAGS $PMIX_CFLAGS" \
            LIBS="$OMPI_LIBS $LDFLAGS" NM="$NM" $SHELL "$srcdir/config/prove-headers" "$srcdir" ompi-headers "$ferry_libmpi" \
            \`ferry_loaded 'open-[[a-z]]*' "$ferry_libmpi"\` 2>&AS_MESSAGE_LOG_FD` && break
        : "${ferry_first:=$ferry_proof}"
    done
    AC_MSG_RESULT([$ferry_proof])
    FERRY_SUMMARY([Headers], [from $with_ompi_source; $ferry_proof])
])

# Sets PMIX_CFLAGS to the headers of the PMIx that comes with Open MPI's source, if they can stand for
# those of $ferry_lib: a PMIx keeps the ABI of its earlier releases.
AC_DEFUN([FERRY_PMIX_HEADERS_FROM_SOURCE], [
    ferry_dir=ompi-headers/source/3rd-party/openpmix
    AS_IF([test -n "$with_ompi_source" && test -f $ferry_dir/include/pmix_common.h.in], [
        set x `sed -n 's/^major=//p; s/^minor=//p; s/^release=//p' $ferry_dir/VERSION`
        AS_VERSION_COMPARE([${ferry_pmix_version:-0}.0], [$[]2.$[]3], [], [], [
            for ferry_file in $ferry_dir/include/*.h $ferry_dir/include/*.h.in; do
                ferry_header=${ferry_file##*/}
                sed -e '1i #pragma GCC system_header' -e 's/^#undef PMIX_HAVE_VISIBILITY/#define PMIX_HAVE_VISIBILITY 1/' \
                    -e "s/@pmixmajor@/$[]2/; s/@pmixminor@/$[]3/; s/@pmixrelease@/$[]4/" \
                    -e "s/@pmixnumeric@/`printf 0x%04x%02x%02x $[]2 $[]3 $[]4`/" \
                    $ferry_file >ompi-headers/include/${ferry_header%.in}
            done
            PMIX_CFLAGS='-Iompi-headers/include -DFERRY_PMIX_FROM_SOURCE'
            ferry_origin="$ferry_origin, with the headers of $[]2.$[]3.$[]4 from Open MPI's source"])])
])
