# shellcheck shell=sh
# shellcheck disable=SC2086 # CC, its flags and PKG_CONFIG are lists of words.
# How configure finds files and libraries. Each function prints its answer, or nothing.

# ferry_absolute PATH: the shell does not expand a ~ that follows "--with-x=".
ferry_absolute() (
    case $1 in
    *://*) echo "$1" && exit ;;
    \~ | \~/*) set -- "$HOME${1#\~}" ;;
    \~*) set -- "$(getent passwd "$(echo "${1%%/*}" | cut -c 2-)" | cut -d : -f 6)${1#"${1%%/*}"}" ;;
    /*) ;;
    *) set -- "$PWD/$1" ;;
    esac
    if [ -d "$1" ] && cd "$1" 2>/dev/null; then pwd; else echo "$1"; fi
)

ferry_same_file() {
    [ -e "$1" ] && [ "$(readlink -f "$1")" = "$(readlink -f "$2")" ]
}

# Whether the loader searches that folder of its own accord.
ferry_is_system_folder() {
    readlink -f "$1" | grep -Eqx '(/usr)?/lib(64|/[^/]+-linux-[^/]+)?'
}

# ferry_loaded NAME FILE...: each copy of libNAME that those files would load.
ferry_loaded() (
    name=$1
    shift
    for file; do
        [ ! -f "$file" ] || ldd "$file" 2>/dev/null
    done | sed -n "s|^[[:space:]]*lib$name\.so[.0-9]* => \(/.*\) (0x.*|\1|p" |
        while read -r copy; do
            echo "$(cd -P "${copy%/*}" && pwd)/${copy##*/}"
        done | awk '!seen[$0]++'
)

# ferry_library_in NAME FOLDER...: the first libNAME there.
ferry_library_in() (
    name=$1
    shift
    for folder; do
        for file in "$folder/lib$name.so" "$folder/lib$name".so.*; do
            [ ! -f "$file" ] || { echo "$file" && exit; }
        done
    done
)

# ferry_system_library NAME MODULE: the one that pkg-config knows, or else the compiler.
ferry_system_library() (
    folder=$(${PKG_CONFIG:-false} --variable=libdir "$2" 2>/dev/null)
    file=$($CC -print-file-name="lib$1.so" 2>/dev/null)
    # shellcheck disable=SC2046 # One word for each folder.
    ferry_library_in "$1" $folder $(echo " $LDFLAGS" | tr ' ' '\n' | sed -n 's/^-L//p') \
        "$(readlink -f "${file%/*}")"
)

# ferry_header_folder LIBRARY MODULE HEADER: where the headers of that very copy are.
ferry_header_folder() (
    name=${1##*/} real=$(readlink -f "$1")
    export PKG_CONFIG_PATH="${1%/*}/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"
    {
        if ferry_same_file "$(${PKG_CONFIG:-false} --variable=libdir "$2" 2>/dev/null)/$name" "$1"; then
            $PKG_CONFIG --variable=includedir "$2"
        fi
        for folder in "${1%/*}" "${real%/*}"; do
            case $folder in
            */lib/*-linux-*/*) ;;
            */lib/*-linux-*) folder=${folder%/*} ;;
            esac
            echo "${folder%/*}/include"
        done
    } | while read -r folder; do
        [ ! -f "$folder/$3" ] || { echo "$folder" && exit; }
    done
)

# ferry_search_flags FOLDER: for the linker and the loader. Either may know another library of the
# same name.
ferry_search_flags() {
    ferry_is_system_folder "$1" || echo "-L$1 -Wl,-rpath,$1"
}

# ferry_link_flags NAME LIBRARY
ferry_link_flags() {
    if ferry_same_file "${2%/*}/lib$1.so" "$2"; then
        echo "$(ferry_search_flags "${2%/*}") -l$1"
    else
        echo "$(ferry_search_flags "${2%/*}") -l:${2##*/}"
    fi
}

# ferry_macro HEADER FLAGS EXPRESSION: as the preprocessor expands it, without spaces and quotes.
ferry_macro() {
    printf '#include <%s>\nferry_value %s\n' "$1" "$3" | $CC $CPPFLAGS $2 -E -P - 2>/dev/null |
        sed -n '/^ferry_value/,$p' | tr -d ' "\n' | sed 's/^ferry_value//'
}
