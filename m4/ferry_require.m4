# FERRY_MISSING(what, Debian package)
# Missing packages are collected, so that one run of configure names them all.
AC_DEFUN([FERRY_MISSING], [
    ferry_missing="$ferry_missing
  - $1 (Debian: $2)"
])

# FERRY_REQUIRE(variable prefix, pkg-config module, Debian package)
AC_DEFUN([FERRY_REQUIRE], [
    PKG_CHECK_MODULES([$1], [$2], [], [FERRY_MISSING([$2], [$3])])
])

AC_DEFUN([FERRY_REPORT_MISSING], [
    AS_IF([test -n "$ferry_missing"],
        [AC_MSG_ERROR([ferry needs these, and did not find them:$ferry_missing])])
])
