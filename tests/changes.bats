# changes, compared with docker diff and podman diff.
# covers: changes
# bats file_tags=long

load lib/rig
load lib/dead
load lib/runtimes

# An image of two layers, the second of which deletes and replaces parts of the first.
make_image() {
    local tree=$BATS_TEST_TMPDIR/tree name
    name=$(unique_name changes)
    mkdir -p "$tree"/{bin,app/{conf,old/deep,again,gone,swapped,moved/sub},tmp}
    cp "$WORKLOAD" "$tree"
    cp "$(command -v busybox)" "$tree/bin/sh"
    touch "$tree"/app/{conf/{edited,opened,mode,removed,same,early},old/deep/file,again/{kept,lost},gone/file,swapped/first,plain,moved/sub/file}
    tar -C "$tree" -c . | rig_docker import --change 'ENTRYPOINT ["/workload"]' - "$name:base" >/dev/null
    rig_docker run --name "$name" --network none --entrypoint /bin/sh "$name:base" -c \
        'rm -r /app/conf/early /app/swapped && mkdir /app/swapped && touch /app/swapped/second'
    rig_docker commit --change 'ENTRYPOINT ["/workload"]' "$name" "$name:top" >/dev/null
    rig_docker rm "$name" >/dev/null
    # shellcheck disable=SC2034 # docker_start reads it
    DOCKER_IMAGE=$name:top
}

@test "changes lists what docker diff does, also when the container or its daemon is stopped" {
    dockerd_start
    make_image
    docker_start API --network none --tmpfs /scratch -- idle
    rig_docker exec "$API" /bin/sh -ec 'cd /app; echo 12345 >>conf/edited; : >>conf/opened; chmod 600 conf/mode; rm conf/removed
        touch conf/early swapped/first /scratch/file; rm -r old again gone plain; mkdir -p again plain/inner /new/deep
        echo new >again/kept; touch gone /new/deep/file /tmp/brief; rm /tmp/brief; ln -s / /link; mv moved /tmp/renamed'
    local expected
    expected=$(rig_docker diff "$API" | sort)
    assert_regex "$expected" 'D /app/again/lost'
    run_cgdbg "$API" changes
    assert_success
    assert_same "$(sort <<<"$output")" "$expected"

    rig_docker kill "$API"
    stop_process "$(dockerd_pid)"
    run_cgdbg changes "$API"
    assert_same "$(sort <<<"$output")" "$expected"
    run_cgdbg "$API" changes --json
    assert_json '.[] | select(.path == "/app/conf/edited") | .kind == "changed" and .size_bytes == 6'
}

@test "changes lists what podman diff does" {
    podman_start API -- enter /cache + append index text + unlink /workload
    assert_same "$("$CGDBG" "$API" changes | sort)" "$(rig_podman diff "$API" | sort)"
}

@test "changes follows a renamed directory, escapes names, and says where it stopped" {
    local root=$BATS_TEST_TMPDIR/root docker=$BATS_TEST_TMPDIR/root/var/lib/docker
    local layers=$docker/overlay2
    mkdir -p "$root"/{proc,sys} "$docker"/{containers/1d,image/overlay2/layerdb/mounts/1d} "$layers"/{top/{diff,work,merged},base/diff/{a/sub,b}}
    echo '{"Name": "/dead", "Driver": "overlay2"}' | tee "$docker"/containers/1d/{config.v2,hostconfig}.json >/dev/null
    printf top >"$docker/image/overlay2/layerdb/mounts/1d/mount-id"
    printf base/diff >"$layers/top/lower"
    touch "$layers/base/diff/a/sub/file"
    # shellcheck disable=SC2016 # the inner shells expand them
    changes() {
        run_command env "CGDBG_HOST_ROOT=$root" unshare --mount sh -c 'mount --rbind /proc "$0/proc" && exec "$@"' "$root" \
            "$CGDBG" dead changes --timeout 20
    }
    # shellcheck disable=SC2016
    unshare --mount sh -ec 'cd "$0/top"; mount -t overlay -o redirect_dir=on,lowerdir=../base/diff,upperdir=diff,workdir=work none merged
        cd merged; mv a b/c; touch "$1"' "$layers" $'x\e[2J\n'
    changes
    assert_output "$(printf '%s\n' 'D /a' 'C /b' 'A /b/c' 'A /b/c/sub' 'A /b/c/sub/file' 'A /x\x1b[2J\n')"
    mkdir -p "$layers/top/diff$(printf '/d%.0s' {1..300})"
    changes
    assert_failure 4
    assert_stderr --partial 'more than 256 directories deep'
    assert_line 'A /x\x1b[2J\n'
}

@test "changes says so when there is no image to compare with" {
    runc_start API -- idle
    run_cgdbg "$API" changes
    assert_error 4 'no image on record'
}
