# The servers of tests/programs/pools, and shell scripts, in containers that borrow the host's /usr.
# Load lib/programs first, and go.bash for Go.

POOL_SOURCES=$REPO/tests/programs/pools

pool_build() {
    ln -s usr/bin usr/lib usr/lib64 . && mkdir app || return
    case $1 in
    native) cc -D_GNU_SOURCE -O1 -pthread -o app/pool "$POOL_SOURCES/pool.c" ;;
    musl) musl-gcc -static -D_GNU_SOURCE -O1 -o app/pool "$POOL_SOURCES/pool.c" ;;
    rust) /usr/bin/rustc -O -o app/pool "$POOL_SOURCES/pool.rs" ;;
    go) CGO_ENABLED=0 go_run debian build -trimpath -o app/pool "$POOL_SOURCES/pool.go" ;;
    java) /usr/bin/javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -d app "$POOL_SOURCES/Pool.java" ;;
    *) cp "$POOL_SOURCES"/pool.{py,js} app ;;
    esac
}

# pool_start VAR LANGUAGE [RUNC_OPTION...] -- ARGUMENT...
# For the language `shell` the argument is a script, which gets no help in printing `ready`.
pool_start() {
    local _variable=$1 _language=$2 _image _directory _command=(/app/pool)
    local _options=(--bind /usr:/usr:ro --env PATH=/usr/bin)
    built_once _image "pool-$_language" pool_build "$_language" || return
    shift 2
    while [[ $1 != -- ]]; do
        _options+=("$1") && shift
    done
    case $_language in
    java)
        _directory=$(realpath /usr/bin/javac)
        _command=("${_directory%c}" -Xmx200m -cp /app Pool)
        for _directory in /etc/java-*-openjdk; do
            _options+=(--bind "$_directory:$_directory:ro")
        done
        ;;
    python) _command=(/usr/bin/python3 -S /app/pool.py) ;;
    node) _command=(/usr/bin/node /app/pool.js) ;;
    shell) _command=(/usr/bin/bash -c) ;;
    esac
    runc_start "$_variable" --files "$_image" "${_options[@]}" --entrypoint "${_command[0]}" \
        -- "${_command[@]:1}" "${@:2}"
}

# comes_to_rest CONTAINER COUNT PATTERN: that many of its threads have a line that matches, of the
# form "NAME STATE WCHAN".
comes_to_rest() {
    (($(ps -L -o comm=,s=,wchan:40= -p "$(container_pids "$1" | paste -sd,)" | tr -s ' ' | grep -cE -- "$3") >= $2))
}
