# Containers that run tests/programs/python/network.py, and so use glibc's own resolver.

peers_build_image() {
    python_build_image debian /usr && install -m 644 "$REPO/tests/programs/python/network.py" app/
}

# net_start VAR [RUNC_OPTION...] -- ROLE...: its /shared is the same directory in each container of
# a test, and its /etc is $BATS_TEST_TMPDIR/etc.
net_start() {
    local _image _library _variable=$1 _options=()
    shift
    while [[ $1 != -- ]]; do
        _options+=("$1") && shift
    done
    _library=/usr/lib/$(basename "$(realpath /usr/bin/python3)")
    built_once _image python-network peers_build_image || return
    install -d -m 777 "$BATS_TEST_TMPDIR/shared" "$BATS_TEST_TMPDIR/etc"
    program_start "$_variable" "$_image" --bind "$_library:$_library:ro" --env PYTHONHOME=/usr \
        --bind "$BATS_TEST_TMPDIR/shared:/shared" --bind "$BATS_TEST_TMPDIR/etc:/etc:ro" \
        --jq '.linux.sysctl["net.ipv4.ip_unprivileged_port_start"] = "0"' \
        "${_options[@]}" -- /usr/bin/python3 -S /app/network.py "${@:2}"
}

# etc_file NAME LINE...
etc_file() {
    install -d -m 777 "$BATS_TEST_TMPDIR/etc"
    printf '%s\n' "${@:2}" >"$BATS_TEST_TMPDIR/etc/$1"
}

# net_pair SERVER_ROLES CLIENT_ROLES: starts DB at 10.8.0.2, which the hosts file calls db, and API
# at 10.8.0.1. The client's roles begin at net_go.
net_pair() {
    etc_file hosts '10.8.0.2 db' '::1 localhost' '127.0.0.1 localhost'
    # shellcheck disable=SC2086 # each is a list of words
    net_start DB -- $1 && net_start API -- wait_for /shared/go + $2 || return
    network_join "$API" "$DB"
}

net_go() {
    touch "$BATS_TEST_TMPDIR/shared/go"
    container_wait_ready "$API" 2
}

# has_socket CONTAINER REGEX SS_ARGUMENT...: whether ss, with a socket on each line, shows it.
has_socket() {
    in_netns "$1" ss -HOn "${@:3}" | grep -qE "$2"
}

# has_waited CONTAINER: whether a connection has sent nothing for a second.
has_waited() {
    has_socket "$1" 'lastsnd:[0-9]{4}' -ti
}
