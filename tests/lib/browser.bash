# Drives headless Chromium through ChromeDriver, on loopback.

# browser_start: for setup_file. No name resolves in this browser.
browser_start() {
    local log=$BATS_FILE_TMPDIR/chromedriver.log session
    local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
        --disable-component-update --disable-sync '--host-resolver-rules=MAP * ~NOTFOUND'
        '--window-size=1280,800' "--user-data-dir=$BATS_FILE_TMPDIR/chromium")
    ((EUID != 0)) || flags+=(--no-sandbox)
    # shellcheck disable=SC2016 # the inner shell expands it
    HOME=$BATS_FILE_TMPDIR TMPDIR=$RIG_DIR spawn CHROMEDRIVER sh -c 'exec chromedriver --port=0 >"$0" 2>&1' "$log"
    wait_until grep -qs 'started successfully on port' "$log"
    export BROWSER_URL
    BROWSER_URL=http://127.0.0.1:$(sed -n 's/.*started successfully on port \([0-9]*\).*/\1/p' "$log")/session
    session=$(browser '' "$(printf '%s\n' "${flags[@]}" | jq -Rn --arg binary "$(command -v chromium)" '{capabilities:
        {alwaysMatch: {"goog:chromeOptions": {$binary, args: [inputs]}, "goog:loggingPrefs": {browser: "ALL"}}}}')")
    BROWSER_URL+=/$(jq -r .sessionId <<<"$session")
    defer curl -s --noproxy '*' --max-time 10 -o /dev/null -X DELETE "$BROWSER_URL"
}

# browser PATH JSON: sends a WebDriver command, and prints its value.
browser() {
    local reply
    reply=$(curl -sS --noproxy '*' --fail-with-body --max-time 60 --data-binary "$2" "$BROWSER_URL$1") ||
        fail "the browser refused $1: ${reply:0:400}" || return
    jq -rc .value <<<"$reply"
}

# browser_open FILE
browser_open() {
    browser /url "$(jq -n --arg url "file://$1" '{$url}')" >/dev/null
}

# browser_eval EXPRESSION [TEXT]: its value in the page, where the text is `arguments[0]`.
browser_eval() {
    browser /execute/sync "$(jq -n --arg script "return $1" --arg text "${2-}" '{$script, args: [$text]}')"
}

# browser_point EXPRESSION [TEXT] [ACTIONS]: moves the mouse to the middle of that element.
browser_point() {
    local element
    element=$(browser_eval "$1" "${2-}") || return
    browser /actions '{"actions": [{"type": "pointer", "id": "mouse", "actions": [
        {"type": "pointerMove", "x": 0, "y": 0, "origin": '"$element}${3-}]}]}" >/dev/null
}

# browser_click EXPRESSION [TEXT]
browser_click() {
    browser_point "$1" "${2-}" ', {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}'
}

# browser_keys KEYS...: each is Escape, Ctrl-F, or text to type.
browser_keys() {
    browser /actions "$(jq -n '
        def press: {type: "keyDown", value: .}, {type: "keyUp", value: .};
        {actions: [{type: "key", id: "keyboard", actions: [$ARGS.positional[] |
            if . == "Escape" then "\ue00c" | press
            elif . == "Ctrl-F" then ["\ue009" | press] | .[0], ("f" | press), .[1]
            else split("")[] | press end]}]}' --args "$@")" >/dev/null
}

# browser_screenshot NAME: saves NAME.png in $CGDBG_SCREENSHOTS, if that is set.
browser_screenshot() {
    [[ -z ${CGDBG_SCREENSHOTS-} ]] ||
        curl -sS --noproxy '*' "$BROWSER_URL/screenshot" | jq -r .value | base64 -d >"$CGDBG_SCREENSHOTS/$1.png"
}
