# What a test file says about itself. See docs/testing.md.

# tagged TAG FILE...: prints the files in which any test has that tag.
tagged() {
    grep -lE "^# bats (file|test)_tags=(.*[ ,])?$1([ ,]|\$)" "${@:2}" || true
}

# covered_by FILE: prints the applets and the path patterns on its `# covers:` lines, one a line.
covered_by() {
    sed -n 's/^# covers: //p' "$1" | tr -s ' ' '\n'
}

# applets_in FILE.c...: prints the name of each applet that is defined there.
applets_in() {
    sed -sn '/^DEFINE_APPLET(/,/^};/s/^    \.name = "\(.*\)",$/\1/p' "$@"
}
