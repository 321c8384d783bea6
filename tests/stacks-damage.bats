#!/usr/bin/env bats
# bats file_tags=long,sanitized
# Each language's reader on a real runtime whose memory reads are damaged. See tests/damage/.
# covers: toolbox/unwind/* tests/damage/*
# shellcheck disable=SC2153 # the rig sets the variables

load lib/rig
load lib/programs
load lib/programs/go
load lib/programs/java
load lib/programs/native
load lib/programs/node
load lib/programs/python

# survives_damage LANGUAGE RELEASE: CGDBG_DAMAGE_ROUNDS and CGDBG_DAMAGE_SEED make a longer search.
survives_damage() {
    local frames damaged
    "$1_start" SHOP "$2" hang
    run_cgdbg "$SHOP" stack --json
    assert_json "any(.[].frames[]; .language == \"$1\")"
    run "$REPO/build/sanitize/damage" "$(container_pid "$SHOP")" "${CGDBG_DAMAGE_ROUNDS:-64}" "${CGDBG_DAMAGE_SEED:-1}"
    assert_success
    read -r frames damaged <<<"$output"
    ((frames > 100 && damaged > 10))
    container_kill "$SHOP"
}

@test "native code" {
    survives_damage native c
    survives_damage native musl
}

@test "Go" {
    survives_damage go debian
}

@test "Python" {
    survives_damage python debian
    survives_damage python 3.14
}

@test "Java" {
    survives_damage java debian
    survives_damage java 25
}

@test "Node" {
    survives_damage node debian
}
