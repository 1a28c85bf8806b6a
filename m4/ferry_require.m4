# FERRY_MISSING(what, Debian package, [conda-forge package])
# Missing packages are collected, so that one run of configure names them all.
AC_DEFUN([FERRY_MISSING], [
    ferry_missing="$ferry_missing
  - $1 (Debian: $2[]m4_ifval([$3], [; conda-forge: $3]))"
])

AC_DEFUN([FERRY_REPORT_MISSING], [
    AS_IF([test -n "$ferry_missing"],
        [AC_MSG_ERROR([ferry needs these, and did not find them:$ferry_missing])])
])

# FERRY_NEEDS_EQUALS(option, its value): Autoconf takes a path after a space for a type of system.
AC_DEFUN([FERRY_NEEDS_EQUALS], [
    AS_IF([test "x$2" = xyes && test -n "$build_alias" && test -e "$build_alias"],
        [AC_MSG_ERROR([write $1=$build_alias, with = in place of the space])])
])

# FERRY_PREFIX_OPTION(name): makes the folder of --with-name absolute, or empty if none was given.
AC_DEFUN([FERRY_PREFIX_OPTION], [
    FERRY_NEEDS_EQUALS([--with-$1], [$with_$1])
    AS_CASE([$with_$1], [''|yes], [with_$1=], [
        with_$1=`ferry_absolute "$with_$1"`
        AS_IF([test ! -d "$with_$1"],
            [AC_MSG_ERROR([--with-$1: $with_$1 is not a folder. Name the prefix, which has bin and lib in it.])])
        AS_CASE([$with_$1], [*[[\ ,:]]*],
            [AC_MSG_ERROR([--with-$1: "$with_$1" has a space, a comma or a colon in it, which libtool and the linker cannot pass on.])])
        FERRY_HOST_OPTIONS="$FERRY_HOST_OPTIONS --with-$1=$with_$1"])
])

# FERRY_SUMMARY(label, text): a line of what configure prints at its end.
AC_DEFUN([FERRY_SUMMARY], [
    ferry_summary="$ferry_summary
  m4_format([%-11s], [$1]) $2"
])
