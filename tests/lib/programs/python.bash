# python_start VAR RELEASE MODE [RUNC_OPTION...]: runs tests/programs/python/shop.py, whose MODES lists the modes.
#
# A release from conda-forge is one executable. VERSION-shared uses its libpython, as the official
# images do, and VERSION-free-threaded is the build with no GIL.
python_start() {
    local _image _prefix=/usr _program=/usr/bin/python3 _library
    case $2 in
    debian) _library=/usr/lib/$(basename "$(realpath /usr/bin/python3)") ;;
    *-free-threaded) _prefix=$(conda_prefix "python-freethreading=${2%%-*}") || return ;;
    *) _prefix=$(conda_prefix "python=${2%%-*}") || return ;;
    esac
    built_once _image "python-$2" python_build_image "$2" "$_prefix" || return
    [[ $2 == debian ]] || _library=$_prefix/lib
    program_start "$1" "$_image" --bind "$_library:$_library:ro" --env "PYTHONHOME=$_prefix" \
        --env "LD_LIBRARY_PATH=$_prefix/lib" "${@:4}" -- "$_program" -S /app/shop.py "$3"
}

python_build_image() {
    install -D -m 644 "$REPO/tests/programs/python/shop.py" app/shop.py || return
    install -D "$2/bin/python3" usr/bin/python3 || return
    if [[ $1 == *-shared ]]; then
        cc -x c -o usr/bin/python3 - -L"$2/lib" -l"python${1%%-*}" -Wl,-rpath,"$2/lib" \
            <<<'int Py_BytesMain(int, char **); int main(int c, char **v) { return Py_BytesMain(c, v); }' || return
    fi
    add_libraries . "$2/bin/python3" "$2"/lib/python3*/lib-dynload/{_ctypes.,zlib.}*so
}

# python_version RELEASE: what that Python says of itself.
python_version() {
    local prefix=/usr
    [[ $1 == debian ]] || prefix=$(conda_prefix "python=${1%%-*}") || return
    "$prefix/bin/python3" -c 'import platform; print(platform.python_version())'
}
