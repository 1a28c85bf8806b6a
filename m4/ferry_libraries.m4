# The libraries that ferry links. A process can hold only one copy of each, so ferry takes the one that
# the host loads, or else one that lies beside the host, and only then the system's.

# _FERRY_LOCATE(name, pkg-config module, [further files that may load it])
# Sets ferry_lib to the library, or to nothing, and ferry_origin to why it was chosen.
AC_DEFUN([_FERRY_LOCATE], [
    ferry_origin="which Open MPI loads"
    ferry_lib=`ferry_loaded $1 "$ferry_libmpi" "$ferry_plugins"/mca_pml_ucx.so "$ferry_plugins"/mca_*_ucx.so \
        "$ferry_plugins"/mca_btl_uct.so "$ferry_plugins"/mca_pmix_*.so | sed 1q`
    m4_ifval([$3], [AS_IF([test -z "$ferry_lib"],
        [ferry_origin="which UCX loads" ferry_lib=`ferry_loaded $1 $3 | sed 1q`])])
    AS_IF([test -z "$ferry_lib" && test -n "$ferry_ompi_libdir" && ! ferry_is_system_folder "$ferry_ompi_libdir"],
        [ferry_origin="beside Open MPI" ferry_lib=`ferry_library_in $1 "$ferry_ompi_libdir"`])
    AS_IF([test -z "$ferry_lib"],
        [ferry_origin="the system's" ferry_lib=`ferry_system_library $1 $2`])
])

# _FERRY_USE(variable prefix, name, pkg-config module, header, Debian package, conda-forge package,
#            [what to try if it has no headers])
# Sets the CFLAGS and the LIBS of $ferry_lib, unless the user has. Sets ferry_found to yes or no.
AC_DEFUN([_FERRY_USE], [
    AC_ARG_VAR([$1_CFLAGS], [compiler flags for lib$2, instead of those that configure finds])
    AC_ARG_VAR([$1_LIBS], [linker flags for lib$2, instead of those that configure finds])
    AC_MSG_CHECKING([for lib$2])
    ferry_found=yes
    AS_IF([test -n "$$1_LIBS"], [
        AS_CASE([$ferry_origin], [*"Open MPI loads"], [], [ferry_lib=])
        ferry_origin="by $1_LIBS=$$1_LIBS"
    ], [test -z "$ferry_lib"], [
        ferry_found=no
        FERRY_MISSING([lib$2 and its headers], [$5], [$6])
    ], [
        $1_LIBS=`ferry_link_flags $2 "$ferry_lib"`
        ferry_dir=`ferry_header_folder "$ferry_lib" $3 $4`
        AS_IF([test -n "$$1_CFLAGS"], [],
            [test -n "$ferry_dir"],
            [ferry_dir=$ferry_dir[]m4_if([$1], [JSON], [/json-c])
             test "$ferry_dir" = /usr/include || $1_CFLAGS="-isystem $ferry_dir"],
            [$7
             AS_IF([test -z "$$1_CFLAGS"],
                 [ferry_found=no
                  FERRY_MISSING([the headers of $ferry_lib, $ferry_origin. Install them with it, or name their folder with $1_CFLAGS=-IDIR], [$5], [$6])])])
    ])
    AC_MSG_RESULT([${ferry_lib:-$ferry_found}])
    AS_TR_SH([ferry_lib_$2])=$ferry_lib
])

# Sets UCX_CFLAGS, UCX_LIBS, UCX_LIBDIR and UCX_INFO.
AC_DEFUN([FERRY_CHECK_UCX], [
    AC_ARG_WITH([ucx],
        [AS_HELP_STRING([--with-ucx=DIR],
            [prefix of UCX, if Open MPI has none of its own (default: Open MPI's, or the system's)])])
    AS_IF([test "x$with_ucx" = xno], [AC_MSG_ERROR([ferry cannot be built without UCX])])
    FERRY_PREFIX_OPTION([ucx])
    _FERRY_LOCATE([ucp], [ucx])

    dnl A host is not tied to the system's UCX if only its plug-ins name it: they take any that is loaded.
    ferry_remedy="Name a newer one with --with-ucx=DIR."
    ferry_tied=
    AS_IF([test "$ferry_origin" != "which Open MPI loads"], [],
        [ferry_is_system_folder "${ferry_lib%/*}" && test -z "`ferry_loaded ucp "$ferry_libmpi"`"],
        [ferry_origin="the system's"],
        [ferry_tied=$ferry_lib ferry_remedy="Open MPI loads it, so upgrade it there."])
    AS_IF([test -n "$with_ucx"], [
        ferry_lib=`ferry_library_in ucp "$with_ucx"/lib "$with_ucx"/lib64 "$with_ucx"/lib/*-linux-*`
        ferry_origin="from --with-ucx"
        AS_IF([test -z "$ferry_lib"],
            [AC_MSG_ERROR([--with-ucx=$with_ucx: no lib/libucp.so there; give the prefix of a UCX installation])],
            [test -n "$ferry_tied" && ! ferry_same_file "$ferry_lib" "$ferry_tied"],
            [AC_MSG_ERROR([two copies of UCX: --with-ucx names $ferry_lib, but Open MPI loads $ferry_tied. A process can hold only one. Leave out --with-ucx, or make Open MPI load the one that it names.])])])

    _FERRY_USE([UCX], [ucp], [ucx], [ucp/api/ucp.h], [libucx-dev], [ucx])
    AS_IF([test $ferry_found = yes], [
        dnl UCX's headers draw warnings, and in later releases use a keyword that C11 lacks.
        UCX_CFLAGS="`echo " $UCX_CFLAGS" | sed 's/ -I/ -isystem /g'` -Dasm=__asm__"
        UCX_LIBS="$UCX_LIBS -luct -lucs -lucm"
        ferry_version=`ferry_macro ucp/api/ucp_version.h "$UCX_CFLAGS" 'UCP_API_MAJOR . UCP_API_MINOR'`
        AS_CASE([$ferry_version], [0.*|1.?|1.10],
            [AC_MSG_ERROR([UCX $ferry_version ($ferry_lib) is too old: ferry needs calls that came with 1.11, and releases before 1.9 deadlock. $ferry_remedy])])
        ferry_file=${ferry_lib:-`LDFLAGS=$UCX_LIBS PKG_CONFIG= ferry_system_library ucp ucx`}
        AC_SUBST([UCX_LIBDIR], [${ferry_file%/*}])
        AC_SUBST([UCX_INFO], [${UCX_LIBDIR%/lib*}/bin/ucx_info])
        AC_DEFINE_UNQUOTED([FERRY_UCX_LIBDIR], ["$UCX_LIBDIR"], [Where the UCX of this build is.])
        FERRY_SUMMARY([UCX], [${ferry_version:+$ferry_version, }$ferry_file, $ferry_origin])])
])

# Under Open MPI 4.1, ferry reaches PMIx only through the host's own functions.
AC_DEFUN([FERRY_CHECK_PMIX], [
    AS_IF([test "$OMPI_SERIES" = 5.0], [
        _FERRY_LOCATE([pmix], [pmix])
        _FERRY_PMIX_VERSION
        _FERRY_USE([PMIX], [pmix], [pmix], [pmix.h], [libpmix-dev], [], [FERRY_PMIX_HEADERS_FROM_SOURCE])
        FERRY_SUMMARY([PMIx], [${ferry_pmix_version:+$ferry_pmix_version, }$ferry_lib, $ferry_origin])
    ], [
        ferry_lib=`ferry_loaded pmix "$ferry_libmpi" "$ferry_plugins"/mca_pmix_*.so | sed 1q`
        _FERRY_PMIX_VERSION
        FERRY_SUMMARY([PMIx], [${ferry_pmix_version:+$ferry_pmix_version, }${ferry_lib:-inside Open MPI}, which ferry calls through Open MPI and does not link])
    ])
])

AC_DEFUN([_FERRY_PMIX_VERSION],
    [ferry_pmix_version=`grep -a -o 'OpenPMIx [[0-9]][[0-9.]]*' "$ferry_lib" 2>/dev/null | sed 's/.* //; 1q'`])

# The hwloc inside Open MPI 4.1 has other names for its symbols, so it is no second copy.
AC_DEFUN([FERRY_CHECK_HWLOC], [
    _FERRY_LOCATE([hwloc], [hwloc])
    _FERRY_USE([HWLOC], [hwloc], [hwloc], [hwloc.h], [libhwloc-dev], [libhwloc])
    AS_IF([test $ferry_found = yes], [
        ferry_version=`ferry_macro hwloc.h "$HWLOC_CFLAGS" HWLOC_API_VERSION`
        AS_CASE([$ferry_version], [0x0001*],
            [AC_MSG_ERROR([ferry needs hwloc 2, and $ferry_lib, $ferry_origin, is hwloc 1. A process can hold only one, so use an Open MPI that was built with hwloc 2, or with its internal copy.])])
        ferry_version=`ferry_macro hwloc.h "$HWLOC_CFLAGS" HWLOC_VERSION | sed 's/HWLOC_VERSION/2.0/'`
        FERRY_SUMMARY([hwloc], [${ferry_version:+$ferry_version, }${ferry_lib:+$ferry_lib, }$ferry_origin])])
])

AC_DEFUN([FERRY_CHECK_OTHER_LIBRARIES], [
    _FERRY_LOCATE([ibverbs], [libibverbs], ["$UCX_LIBDIR"/ucx/libuct_ib.so.0])
    _FERRY_USE([VERBS], [ibverbs], [libibverbs], [infiniband/verbs.h], [libibverbs-dev], [rdma-core])
    FERRY_SUMMARY([libibverbs], [${ferry_lib:+$ferry_lib, }$ferry_origin])
    _FERRY_LOCATE([json-c], [json-c])
    _FERRY_USE([JSON], [json-c], [json-c], [json-c/json.h], [libjson-c-dev], [json-c])
    FERRY_SUMMARY([json-c], [${ferry_lib:+$ferry_lib, }$ferry_origin])
    _FERRY_LOCATE([dw], [libdw])
    _FERRY_USE([DW], [dw], [libdw], [elfutils/libdwfl.h], [libdw-dev], [elfutils])
    FERRY_SUMMARY([libdw], [${ferry_lib:+$ferry_lib, }$ferry_origin])
])

# Links a program to all of them, and asks the loader which copies it would get.
AC_DEFUN([FERRY_CHECK_ONE_COPY], [
    AC_MSG_CHECKING([that a process gets one copy of each library])
    ferry_saved_libs=$LIBS
    LIBS="-Wl,--no-as-needed $OMPI_LIBS $UCX_LIBS $HWLOC_LIBS $VERBS_LIBS $JSON_LIBS $DW_LIBS $LIBS"
    AC_LINK_IFELSE([AC_LANG_PROGRAM], [
        _FERRY_ONE_COPY([Open MPI], [mpi], [$ferry_libmpi])
        _FERRY_ONE_COPY([UCX], [ucp], [$ferry_lib_ucp])
        for ferry_name in uct ucs ucm; do
            _FERRY_ONE_COPY([UCX], [$ferry_name], [`ferry_loaded $ferry_name "$ferry_lib_ucp"`])
        done
        _FERRY_ONE_COPY([PMIx], [pmix], [$ferry_lib_pmix])
        _FERRY_ONE_COPY([hwloc], [hwloc], [$ferry_lib_hwloc])
    ], [AC_MSG_RESULT([no])
        AC_MSG_ERROR([$CC cannot link a program to Open MPI and these libraries:$ferry_summary
config.log has the linker's words. A compiler from conda sees no library of the system, so install those in its environment (conda-forge: elfutils json-c libhwloc rdma-core ucx).])])
    LIBS=$ferry_saved_libs
    AC_MSG_RESULT([yes])
])

# _FERRY_ONE_COPY(title, name, the copy that was chosen, if one was)
AC_DEFUN([_FERRY_ONE_COPY], [
    ferry_lib=$3
    for ferry_file in `ferry_loaded $2 ./conftest$EXEEXT`; do
        ferry_same_file "$ferry_file" "${ferry_lib:=$ferry_file}" || {
            AC_MSG_RESULT([no])
            AC_MSG_ERROR([two copies of $1: ferry would load $ferry_file, but it must be $ferry_lib. A process can hold only one. Look for the first one's folder in LD_LIBRARY_PATH, LDFLAGS, --with-ucx and any variable *_LIBS.])
        }
    done
])
