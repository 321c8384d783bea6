# Debian's own programs in containers: the host's /usr, read-only, beneath a root of their own.

# debian_start VAR [RUNC_OPTION...] -- PROGRAM ARGUMENT...
debian_start() {
    local _variable=$1 _image=$BATS_FILE_TMPDIR/debian _options=() _name
    shift
    while [[ $1 != -- ]]; do
        _options+=("$1") && shift
    done
    if [[ ! -d $_image ]]; then
        mkdir -p "$_image/etc" "$_image/usr"
        for _name in bin sbin lib lib64; do
            ln -s "usr/$_name" "$_image/$_name"
        done
        printf '%s\n' root:x:0:0::/:/bin/sh app:x:999:999::/:/bin/sh >"$_image/etc/passwd"
        printf '%s\n' root:x:0: app:x:999: >"$_image/etc/group"
    fi
    runc_start "$_variable" --files "$_image" --bind /usr:/usr:ro --tmpfs /tmp:mode=1777 \
        --jq '.process.env[0] = "PATH=/usr/local/bin:/usr/bin:/bin"' "${_options[@]}" \
        --entrypoint "$2" -- "${@:3}"
}

# service_path PATTERN: the newest such file of a package that is installed, or else unpacked.
service_path() {
    { compgen -G "$1" || compgen -G "$CGDBG_TOOLS$1"; } | sort -V | tail -n 1 | grep .
}

# service_start VAR [RUNC_OPTION...] -- PROGRAM ARGUMENT...: as uid 999, with an empty /data.
service_start() {
    debian_start "$1" --no-wait --user 999 --read-only --bind "$CGDBG_TOOLS:$CGDBG_TOOLS:ro" \
        --tmpfs /data:mode=700,uid=999,gid=999 "${@:2}"
}

service_has_logged() {
    container_log "$1" | grep -qE -- "$2"
}

# nginx_start VAR: serves /index.html on port 8080, and logs each request.
nginx_start() {
    local _files=$BATS_TEST_TMPDIR/nginx
    mkdir -p "$_files/www"
    echo hello >"$_files/www/index.html"
    cat >"$_files/nginx.conf" <<'END'
daemon off;
worker_processes 2;
pid /data/nginx.pid;
error_log stderr notice;
events {}
http {
    access_log /data/access.log;
    client_body_temp_path /data/body;
    proxy_temp_path /data/proxy;
    fastcgi_temp_path /data/fastcgi;
    uwsgi_temp_path /data/uwsgi;
    scgi_temp_path /data/scgi;
    server {
        listen 8080;
        root /www;
        sendfile on;
        location /app/ { try_files $uri $uri/ /index.html; }
    }
}
END
    chmod -R a+rX "$_files"
    service_start "$1" --files "$_files" -- "$(service_path /usr/sbin/nginx)" -e stderr -c /nginx.conf &&
        wait_until service_has_logged "${!1}" 'start worker process'
}

# redis_start VAR: on port 6379, with an append-only file and a snapshot each second.
redis_start() {
    # One program has several names, and acts by the one that it is given.
    service_start "$1" --bind "$(service_path /usr/bin/redis-check-rdb):/redis-server:ro" -- \
        /redis-server --dir /data --appendonly yes --save '1 1' &&
        wait_until service_has_logged "${!1}" 'Ready to accept connections'
}

# postgres_start VAR: on port 5432, with the user app, whom it trusts.
postgres_start() {
    local _programs
    _programs=$(dirname "$(service_path '/usr/lib/postgresql/*/bin/initdb')")
    service_start "$1" -- /bin/sh -c "$_programs/initdb -N -A trust /data/db &&
        exec $_programs/postgres -D /data/db -h 127.0.0.1 -k /tmp" &&
        wait_until service_has_logged "${!1}" 'ready to accept connections'
}
