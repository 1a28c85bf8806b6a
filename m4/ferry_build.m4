# Builds for several Open MPIs share a prefix, each in a folder named after its host. Sets
# FERRY_BUILD_NAME, and writes the options of this run to ferry_build.h, for the notice that says
# how to rebuild.
AC_DEFUN([FERRY_NAME_BUILD], [
    ferry_build_host=`readlink -f "$OMPI_INFO"`
    ferry_build_host=${ferry_build_host%/bin/*}
    ferry_build_release=`"$OMPI_INFO" --version 2>/dev/null | sed -n 's/^Open MPI v\([[0-9A-Za-z.]]*\).*/\1/p'`
    dnl Nodes that share a prefix may have differently configured hosts under one path.
    ferry_build_sum=`{ echo "$ferry_build_host"; "$OMPI_INFO" --parsable --config 2>/dev/null | grep '^config:cli:'; } | cksum`
    AC_SUBST([FERRY_BUILD_NAME], [`printf 'openmpi-%s-%08x' "$ferry_build_release" "${ferry_build_sum%% *}"`])
    AC_DEFINE_UNQUOTED([FERRY_BUILD_NAME], ["$FERRY_BUILD_NAME"], [This build's folder in LIBDIR/ferry.])

    ferry_any_host=
    ferry_this_host=
    eval "set x $ac_configure_args"
    shift
    for ferry_option; do
        AS_CASE([$ferry_option],
            [--with-ompi|--with-ompi=*|--with-ompi-source*|-C|--config-cache|--cache-file=*|--srcdir=*], [continue],
            [--with-ucx=*], [test -d "$with_ucx" && ferry_option=--with-ucx=`cd "$with_ucx" && pwd`])
        ferry_word=$ferry_option
        AS_CASE([$ferry_option], [*[[!A-Za-z0-9_=/.,:+@%-]]*],
            [ferry_word=\'`printf '%s\n' "$ferry_option" | tr '\n' ' ' | sed "s/ \$//; s/'/'\\\\\\\\''/g"`\'])
        AS_CASE([$ferry_option],
            [--with-ucx=*|PKG_CONFIG_PATH=*|--with-component-dir="$ferry_build_host"/*|[[A-Z]]*=*"$ferry_build_host"/*],
            [ferry_this_host="$ferry_this_host $ferry_word"],
            [ferry_any_host="$ferry_any_host $ferry_word"])
    done
    {
        _FERRY_DEFINE_STRING([FERRY_OPTIONS_FOR_ANY_HOST], [$ferry_any_host])
        _FERRY_DEFINE_STRING([FERRY_OPTIONS_FOR_THIS_HOST], [$ferry_this_host])
        _FERRY_DEFINE_STRING([FERRY_HOST_PREFIX], [$ferry_build_host])
    } >ferry_build.h
])

AC_DEFUN([_FERRY_DEFINE_STRING],
    [printf '%s\n' "$2" | sed 's/[[\\"?]]/\\&/g; s/.*/@%:@define $1 "&"/'])
