# Sets UCX_CFLAGS, UCX_LIBS, UCX_LIBDIR and UCX_INFO.
AC_DEFUN([FERRY_CHECK_UCX], [
    AC_ARG_WITH([ucx],
        [AS_HELP_STRING([--with-ucx=DIR], [prefix of UCX (default: ask pkg-config)])])
    ferry_saved_pkg_path=$PKG_CONFIG_PATH
    AS_CASE([$with_ucx],
        [no], [AC_MSG_ERROR([ferry cannot be built without UCX])],
        [''|yes], [],
        [ferry_ucx_pc=
         for ferry_dir in "$with_ucx"/lib "$with_ucx"/lib64 "$with_ucx"/lib/*-linux-*; do
             test -f "$ferry_dir/pkgconfig/ucx.pc" && ferry_ucx_pc=$ferry_dir/pkgconfig
         done
         AS_IF([test -z "$ferry_ucx_pc"],
             [AC_MSG_ERROR([--with-ucx=$with_ucx: no lib/pkgconfig/ucx.pc there; give the prefix of a UCX installation])])
         export PKG_CONFIG_PATH="$ferry_ucx_pc${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"])

    PKG_CHECK_MODULES([UCX], [ucx],
        [ferry_ucx_version=`$PKG_CONFIG --modversion ucx`
         AS_IF([$PKG_CONFIG --atleast-version=1.11 ucx], [],
             [AC_MSG_ERROR([UCX $ferry_ucx_version is too old: ferry needs calls that came with 1.11, and releases before 1.9 deadlock. Name a newer one with --with-ucx=DIR.])])
         dnl UCX's headers draw warnings, and in later releases use a keyword that C11 lacks.
         UCX_CFLAGS="`echo " $UCX_CFLAGS" | sed 's/ -I/ -isystem /g'` -Dasm=__asm__"
         UCX_LIBS="$UCX_LIBS -luct -lucs -lucm"
         AC_SUBST([UCX_LIBDIR], [`$PKG_CONFIG --variable=libdir ucx`])
         AC_SUBST([UCX_INFO], [`$PKG_CONFIG --variable=prefix ucx`/bin/ucx_info])
         AC_DEFINE_UNQUOTED([FERRY_UCX_LIBDIR], ["$UCX_LIBDIR"], [Where the UCX of this build is.])
         dnl However pkg-config found it, the loader may know only another UCX of the same soname.
         AS_CASE([$UCX_LIBS], [*-L*], [UCX_LIBS="$UCX_LIBS -Wl,-rpath,$UCX_LIBDIR"])],
        [FERRY_MISSING([UCX 1.11 or later, or --with-ucx=DIR], [libucx-dev])])
    PKG_CONFIG_PATH=$ferry_saved_pkg_path
])
