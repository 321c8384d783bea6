# Debian's servers under a normal load from a client, which no rule may warn of.
# covers: why
# bats file_tags=long

load lib/rig
load lib/why
load lib/services

# client_start VAR SERVER PROGRAM ARGUMENT...: in a container that shares the server's network.
client_start() {
    service_start "$1" --net "$2" -- "${@:3}"
}

@test "healthy: nginx serves pages, a single-page app and some 404s" {
    nginx_start WEB
    client_start CLIENT "$WEB" /usr/bin/python3 -uc '
import http.client, itertools, time
for round in itertools.count():
    connection = http.client.HTTPConnection("127.0.0.1", 8080)
    for path, status in ("/", 200), ("/app/orders", 200), ("/favicon.ico", 404), (f"/old/{round}", 404):
        connection.request("GET", path)
        reply = connection.getresponse()
        reply.read()
        assert reply.status == status
    connection.close()
    print("served")
    time.sleep(0.02)'
    wait_until service_has_logged "$CLIENT" served
    investigate "$WEB" 3
    assert_healthy
    assert_quiet_on file_missing
    refute process_gone "$(container_pid "$CLIENT")"
}

@test "healthy: redis takes writes and saves them" {
    redis_start CACHE
    client_start CLIENT "$CACHE" "$(service_path /usr/bin/redis-cli)" -r -1 -i 0.002 incr visits
    wait_until service_has_logged "$CACHE" 'Background saving terminated with success'
    investigate "$CACHE" 3
    assert_healthy
    refute process_gone "$(container_pid "$CLIENT")"
}

@test "healthy: PostgreSQL runs transactions, with a new connection for each" {
    local pgbench
    pgbench=$(service_path '/usr/lib/postgresql/*/bin/pgbench')
    postgres_start DB
    client_start CLIENT "$DB" /bin/sh -c "$pgbench -h 127.0.0.1 -iq postgres &&
        exec $pgbench -h 127.0.0.1 -C -c 2 -R 30 -P 1 -T 600 postgres"
    wait_until service_has_logged "$CLIENT" '^progress'
    investigate "$DB" 3
    assert_healthy
    refute process_gone "$(container_pid "$CLIENT")"
}
