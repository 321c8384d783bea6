# node_start VAR RELEASE MODE [NODE_FLAG...]: runs tests/programs/node/shop.js, which lists the modes.
node_start() {
    local _image _prefix=/usr _binds=()
    [[ $2 == debian ]] || _prefix=$(conda_prefix "nodejs=$2") || return
    built_once _image "node-$2" node_build_image "$_prefix" || return
    if [[ $2 != debian ]]; then
        _binds=(--bind "$_prefix/lib:$_prefix/lib:ro")
    elif [[ -d /usr/share/nodejs ]]; then
        # Debian's build loads some of its own modules from there.
        _binds=(--bind /usr/share/nodejs:/usr/share/nodejs:ro)
    fi
    program_start "$1" "$_image" --bind "$_prefix/bin/node:/usr/bin/node:ro" "${_binds[@]}" \
        --env "LD_LIBRARY_PATH=$_prefix/lib" -- /usr/bin/node "${@:4}" /app/shop.js "$3"
}

node_build_image() {
    install -D -m 644 -t app "$REPO"/tests/programs/node/* && add_libraries . "$1/bin/node"
}

# node_version RELEASE: what that Node says of itself.
node_version() {
    local prefix=/usr
    [[ $1 == debian ]] || prefix=$(conda_prefix "nodejs=$1") || return
    "$prefix/bin/node" -p process.versions.node
}
