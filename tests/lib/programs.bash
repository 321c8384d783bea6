# Real programs in images that have no shell. Each language has its source in tests/programs/NAME/
# and a function `NAME_start VAR RELEASE MODE` in tests/lib/programs/NAME.bash.
#
# RELEASE is `debian` or a version that conda-forge has. In the mode `spin`, a program calls serve,
# checkout and hot_loop from its entry function, and prints `round` after each few milliseconds of
# that work. In the mode `hang`, it waits for ever in known places. Both print `ready`.
# shellcheck disable=SC2154 # bats' `run` sets output

# conda_prefix PACKAGE=VERSION: a directory that has conda-forge's build of it.
conda_prefix() {
    local prefix=$CGDBG_CACHE/programs/${1/=/-}
    mkdir -p "${prefix%/*}"
    (
        flock 9
        [[ ! -e $prefix/.complete ]] || exit 0
        command -v micromamba >/dev/null || fail "$1 comes from conda-forge. Put micromamba on root's PATH."
        rm -rf "$prefix"
        micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$1" >&2 &&
            touch "$prefix/.complete"
    ) 9>"$prefix.lock" && echo "$prefix"
}

# built_once VAR NAME COMMAND...: sets VAR to a directory in which COMMAND has run, once in this run.
built_once() {
    local _directory=$RIG_DIR/programs/$2
    printf -v "$1" %s "$_directory"
    mkdir -p "$_directory"
    (
        flock 9
        [[ -e $_directory.complete ]] || { cd "$_directory" && "${@:3}" && touch "$_directory.complete"; }
    ) 9>"$_directory.lock"
}

# guest_program NAME: in a guest, the directory in which the host ran that program's build-for-guest.
guest_program() {
    local machine=${HOSTTYPE/x86_64/amd64}
    echo "$REPO/build/guest-programs/${machine/aarch64/arm64}/$1"
}

# add_libraries ROOT FILE...: copies the system's shared libraries that the files need into an image.
add_libraries() {
    local library
    for library in $(ldd "${@:2}" 2>/dev/null | grep -oE '[[:space:]]/(usr/)?lib[^ ]* \(' | tr -d ' \t(' | sort -u); do
        [[ -e $1$library ]] || install -D "$library" "$1$library" || return
    done
}

# program_start VAR ROOT [RUNC_OPTION...] -- PROGRAM ARGUMENT...: runs a program of that image.
# It is read-only and its user has no name, as in a distroless image. Add a runtime with --bind.
program_start() {
    local _variable=$1 _options=(--files "$2" --read-only --user 65532:65532)
    shift 2
    while [[ $1 != -- ]]; do
        _options+=("$1") && shift
    done
    runc_start "$_variable" "${_options[@]}" --entrypoint "$2" -- "${@:3}"
}

# A jq function: whether an array of names holds these in a row, innermost first.
# shellcheck disable=SC2016
JQ_CHAIN='def has_chain($chain): index($chain) != null;'

# assert_samples PERCENT NAME...: that share of the samples in `profile --json` has this call chain.
assert_samples() {
    local share
    share=$(jq "$JQ_CHAIN"'100 * ([.stacks[] | select(.user | has_chain($ARGS.positional)).samples] | add // 0)
        / .samples | floor' --args "${@:2}" <<<"$output") || return
    ((share >= $1)) ||
        fail "only $share% of the samples have ${*:2}: $(jq -c '.stacks[:5][] | [.samples, .user]' <<<"$output")"
}

# group_with NAME...: the groups in `stack --json` that have this call chain. It fails if none has.
group_with() {
    jq -ce "$JQ_CHAIN"'map(select([.frames[].function] | has_chain($ARGS.positional))) | select(length > 0)' \
        --args "$@" <<<"$output" ||
        fail "no group has $*: $(jq -c '.[] | [.frames[].function]' <<<"$output" | head -n 20)"
}

# line_of FILE TEXT: the number of the one line of a test program that holds the text.
line_of() {
    grep -nF -- "$2" "$REPO/tests/programs/$1" | cut -d: -f1
}
