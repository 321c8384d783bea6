# java_home RELEASE: the directory of that JDK.
java_home() {
    local prefix
    if [[ $1 == debian ]]; then
        prefix=$(realpath /usr/bin/javac) && echo "${prefix%/bin/javac}"
    else
        prefix=$(conda_prefix "openjdk=$1") || return
        [[ $1 == 8 ]] || prefix+=/lib/jvm
        echo "$prefix"
    fi
}

# The classes are compiled once, for the oldest release that the tests run.
java_compile() {
    /usr/bin/javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -Xlint:-options --release 8 -d . \
        "$REPO/tests/programs/java/Shop.java" &&
        cc -O2 -shared -fPIC -fno-asynchronous-unwind-tables -fomit-frame-pointer -o libscanner.so \
            "$REPO/tests/programs/java/scanner.c"
}

java_image() {
    local classes
    built_once classes java-classes java_compile || return
    # Java 11 opens librt by name, for its clock.
    cp -r "$classes" app && install -D "$(cc -print-file-name=librt.so.1)" lib/librt.so.1 &&
        add_libraries . "$1"/bin/java "$1"/{,jre/}lib/{,amd64/}{server/libjvm,libzip,libnet,libnio}.so &&
        chmod -R a+rX .
}

# java_start VAR RELEASE MODE [JVM_OPTION...]: MODE can also be `mixed`, `heap`, `hoard`, `jni` or `hang THREADS`.
# The array RUNC_OPTIONS can give the container limits.
java_start() {
    local _home _root _directory _binds=()
    _home=$(java_home "$2") || return
    built_once _root "java-$2" java_image "$_home" || return
    # Debian's JDK links to its settings in /etc, and conda-forge's to libraries beside it.
    if [[ $2 == debian ]]; then
        for _directory in "$_home" /etc/java-*-openjdk; do
            _binds+=(--bind "$_directory:$_directory:ro")
        done
    else
        _directory=${_home%/lib/jvm}
        _binds+=(--bind "$_directory:$_directory:ro")
    fi
    # shellcheck disable=SC2086 # the mode can be two words
    program_start "$1" "$_root" "${_binds[@]}" "${RUNC_OPTIONS[@]}" -- "$_home/bin/java" -Xmx200m "${@:4}" -cp /app com.example.Shop $3
}
