# For the tests of `report`, which also load lib/browser.

# Markup for HTML, SVG and Markdown. It sets window.hacked if a page runs it.
HOSTILE='</pre></title>]]><script>window.hacked=1</script><img src=x onerror="window.hacked=1">&lt; ``` [a](b) *c* @d www.e.example'

# till_start VAR [DOCKER_RUN_OPTION...]: tests/programs/python/till.py, which is busy and has $HOSTILE as its text.
# Its weight lets it reach a small quota beside other tests.
till_start() {
    docker_start "$1" --network none --cpu-shares 65536 --volume /usr:/usr:ro --volume /lib:/lib:ro --volume /lib64:/lib64:ro \
        --volume "$REPO/tests/programs/python/till.py:/till.py:ro" --entrypoint /usr/bin/python3 "${@:2}" -- \
        -u /till.py "$HOSTILE" --token=hunter2
}

# open_report CGDBG_ARGUMENT...: writes $PAGE, and opens it.
open_report() {
    PAGE=$BATS_TEST_TMPDIR/report.html
    run_cgdbg "$@" -o "$PAGE"
    assert_success
    assert_output "$PAGE"
    browser_open "$PAGE"
}

# texts_of SELECTOR: a line for each such element.
texts_of() {
    browser_eval '[...document.querySelectorAll(arguments[0])].map(each => each.textContent).join("\n")' "$1"
}

# assert_shows SELECTOR TEXT
assert_shows() {
    local texts
    texts=$(texts_of "$1")
    [[ $texts == *"$2"* ]] || fail "$1 lacks '$2': ${texts:0:1500}"
}

# Nothing of the container's ran or became an element, and nothing was loaded or refused.
assert_page_is_inert() {
    assert_equal "$(browser_eval 'window.hacked ?? document.querySelectorAll("img, [src], [onerror], [href]:not([href^=\"#\"])").length')" 0
    assert_equal "$(browser_eval 'document.querySelectorAll("script").length - document.querySelectorAll("svg.flame").length')" 0
    assert_equal "$(browser_eval 'performance.getEntriesByType("resource").length')" 0
    assert_equal "$(browser /se/log '{"type": "browser"}')" '[]'
}

# use_scheme light|dark
use_scheme() {
    browser /goog/cdp/execute "$(jq -n --arg value "$1" \
        '{cmd: "Emulation.setEmulatedMedia", params: {features: [{name: "prefers-color-scheme", $value}]}}')" >/dev/null
}

# page_screenshot NAME: the whole page, if $CGDBG_SCREENSHOTS names a directory.
page_screenshot() {
    [[ -z ${CGDBG_SCREENSHOTS-} ]] ||
        browser /goog/cdp/execute "$(browser_eval '{cmd: "Page.captureScreenshot", params: {captureBeyondViewport: true,
            clip: {x: 0, y: 0, width: innerWidth, height: document.documentElement.scrollHeight, scale: 1}}}')" |
        jq -r .data | base64 -d >"$CGDBG_SCREENSHOTS/$1.png"
}
