AC_PREREQ([2.69])
AC_INIT([ferry], [0.1.0])
AC_CONFIG_SRCDIR([src/datatype/stride.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([ferry_config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

. "$srcdir/config/paths.sh"
dnl The options with which "make distcheck" and the tests build for the same Open MPI and UCX.
AC_SUBST([FERRY_HOST_OPTIONS], [''])
FERRY_FIND_OMPI

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([werror],
    [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
FERRY_WARNINGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes"
AS_IF([test "x$enable_werror" = xyes], [FERRY_WARNINGS="$FERRY_WARNINGS -Werror"])
AC_SUBST([FERRY_WARNINGS])

AC_ARG_ENABLE([lto],
    [AS_HELP_STRING([--disable-lto], [build without link-time optimisation])])
AS_IF([test "x$enable_lto" != xno], [FERRY_LTO=-flto=auto])
AC_SUBST([FERRY_LTO])

AC_ARG_WITH([component-dir],
    [AS_HELP_STRING([--with-component-dir=DIR],
        [where to install the two components (default: LIBDIR/openmpi)])],
    [AS_CASE([$withval], [/*],
        [componentdir=$withval
         AC_DEFINE_UNQUOTED([FERRY_COMPONENT_DIR], ["$withval"], [The components' own folder.])],
        [AC_MSG_ERROR([--with-component-dir needs an absolute path, not "$withval"])])],
    [componentdir='${libdir}/openmpi'])
AC_SUBST([componentdir])

FERRY_SUMMARY([Open MPI], [${ferry_reported_version:-$ferry_ompi_version}, ${ferry_libmpi:-$MPICC}])
FERRY_CHECK_UCX
FERRY_CHECK_PMIX
FERRY_CHECK_HWLOC
FERRY_CHECK_OTHER_LIBRARIES
FERRY_REPORT_MISSING
FERRY_CHECK_OMPI
FERRY_CHECK_ONE_COPY
FERRY_CHECK_OMPI_HEADERS
FERRY_REPORT_MISSING
FERRY_NAME_BUILD

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes],
    [AC_MSG_WARN([no cmocka (Debian: libcmocka-dev); "make check" needs it])])
AM_CONDITIONAL([HAVE_CMOCKA], [test "x$have_cmocka" = xyes])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AC_MSG_NOTICE([ferry will be built with:$ferry_summary
Run "make install" to install it in $prefix, then "make installcheck" to try it in a job.])
