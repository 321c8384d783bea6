# The Go program of tests/programs/go. Its modes are spin, hang, busy, clock, crowd, churn and cgo.

# go_root RELEASE: that release's GOROOT.
go_root() {
    if [[ $1 == debian ]]; then
        env -u GOROOT /usr/bin/go env GOROOT
    else
        local prefix
        prefix=$(conda_prefix "go-nocgo=$1") && echo "$prefix/go"
    fi
}

# go_run RELEASE ARGUMENT...: its `go` command. The cache outlasts the run, as a build takes long.
go_run() {
    local root
    root=$(go_root "$1") || return
    GOROOT=$root GOCACHE=$CGDBG_CACHE/programs/go-cache GOPATH=$RIG_DIR/go GOTOOLCHAIN=local GOPROXY=off \
        GOFLAGS='' XDG_CONFIG_HOME=$RIG_DIR/go CC=gcc "$root/bin/go" "${@:2}"
}

# go_build RELEASE KIND: writes ./shop. Only the kind `cgo` keeps its symbols, for the C functions.
go_build() {
    local image=$PWD flags=(-trimpath) link='-s -w' cgo=0
    [[ $1 == 1.17 ]] || flags+=(-buildvcs=false)
    case $2 in
    pie) flags+=(-buildmode=pie) ;;
    cgo) cgo=1 link='-w -linkmode=external' flags+=(-buildmode=pie) ;;
    cgo-stripped) cgo=1 link+=' -linkmode=external' ;;
    esac
    (cd "$REPO/tests/programs/go" && CGO_ENABLED=$cgo go_run "$1" build "${flags[@]}" -ldflags "$link" -o "$image/shop" .) &&
        if [[ $2 == pie ]]; then
            install -D {,"$image"}/lib64/ld-linux-x86-64.so.2
        else
            add_libraries "$image" shop
        fi
}

# go_image VAR RELEASE[/KIND]: sets VAR to the image. KIND is plain, pie, cgo or cgo-stripped.
go_image() {
    local _kind=plain
    [[ $2 != */* ]] || _kind=${2#*/}
    if [[ -n ${CGDBG_GUEST-} ]]; then
        printf -v "$1" %s "$(guest_program go)/$_kind"
    else
        built_once "$1" "go-${2%/*}-$_kind" go_build "${2%/*}" "$_kind"
    fi
}

# go_start VAR RELEASE[/KIND] MODE [RUNC_OPTION...]
go_start() {
    local _image
    go_image _image "$2" && program_start "$1" "$_image" "${@:4}" -- /shop "$3"
}
