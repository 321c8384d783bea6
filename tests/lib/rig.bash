# What every test file loads, with `load lib/rig`. See docs/testing.md.

bats_require_minimum_version 1.8.0
bats_load_library bats-support
bats_load_library bats-assert

load "${BASH_SOURCE[0]%/*}/session"
load "$REPO/tests/lib/assert"
load "$REPO/tests/lib/terminal"
load "$REPO/tests/lib/skip"

# Test files use `defer` instead of defining these two.
teardown() {
    run_deferred "$(deferred_list)"
}

teardown_file() {
    run_deferred "$(deferred_list)"
}
