# covers: toolbox/output/flame_graph.* tests/programs/flame-graph/*
# bats file_tags=long
#
# The flame graph in a real browser. Set CGDBG_SCREENSHOTS to a directory to see what it showed.

load lib/rig
load lib/browser

HOSTILE=']]></title><script>window.hacked=1</script><image href="x" onerror="window.hacked=1"/>&lt; (a.*)'
# The box of the first frame with the name in arguments[0].
BOX='[...document.querySelectorAll("title")].find(t => t.textContent.startsWith(arguments[0] + " (")).nextSibling'

setup_file() {
    (cd "$REPO" && cc -D_GNU_SOURCE -iquote toolbox -ffunction-sections -Wl,--gc-sections -o "$BATS_FILE_TMPDIR/draw" \
        tests/programs/flame-graph/draw.c toolbox/output/{flame_graph,escape}.c \
        toolbox/base/{alloc,buffer,text,units,vec}.c -lm)
    browser_start
}

# Opens the graph of the lines on stdin: a weight and the frames, separated by semicolons or tabs.
open_graph() {
    sed '/\t/!y/;/\t/' | "$BATS_FILE_TMPDIR/draw" >"$BATS_TEST_TMPDIR/flame.svg"
    browser_open "$BATS_TEST_TMPDIR/flame.svg"
}

open_shop() {
    open_graph <<END
100;shop;main;serve
200;shop;main;serve;parse;parse_list;parse
40;shop;main;serve;parse;lex
10;shop;main;serve;parse;a_function_with_a_long_name
400;shop;main;serve;checkout
50;shop;main;serve;checkout;Parse_price
$(printf '200\tshop\tmain\t%s' "$HOSTILE")
END
}

# assert_box NAME LEFT WIDTH LABEL: as it is on the screen.
assert_box() {
    assert_equal "$(browser_eval "(box => [box.getBBox().x, box.getBBox().width].map(Math.round).join(' ') + ' ' +
        (box.nextSibling?.textContent ?? ''))($BOX)" "$1")" "$2 $3 $4"
}

is_shown() {
    browser_eval "$BOX.getBoundingClientRect().width > 0" "$1"
}

assert_text() {
    assert_equal "$(browser_eval 'document.getElementById(arguments[0]).textContent' "$1")" "$2"
}

# The names of the frames whose colour is not their own.
assert_highlighted() {
    assert_equal "$(browser_eval '[...document.querySelectorAll("title + rect")]
        .filter(box => getComputedStyle(box).fill.replaceAll(" ", "") != box.getAttribute("fill"))
        .map(box => box.previousSibling.textContent.replace(/ \([^(]*$/, "")).join(" ")')" "$1"
}

# A script's error, and a file that could not be loaded, would be in the console.
assert_quiet_console() {
    assert_equal "$(browser /se/log '{"type": "browser"}')" '[]'
}

@test "a click zooms to a frame, and the button, the root and Esc each zoom out" {
    open_shop
    browser_screenshot whole
    assert_box a_function_with_a_long_name 895 12 ''
    browser_click "$BOX" parse
    browser_screenshot zoomed
    assert_box parse 10 1180 parse
    assert_box main 10 1180 main
    assert_box lex 57 189 lex
    assert_box a_function_with_a_long_name 10 47 a_f..
    assert_equal "$(is_shown checkout)" false
    browser_click "$BOX" a_function_with_a_long_name
    assert_box a_function_with_a_long_name 10 1180 a_function_with_a_long_name
    assert_equal "$(is_shown lex)" false

    browser_click 'document.getElementById("reset")'
    assert_box checkout 364 531 checkout
    assert_box a_function_with_a_long_name 895 12 ''
    browser_click "$BOX" checkout
    assert_equal "$(is_shown parse)" false
    browser_click "$BOX" all
    assert_box parse 895 295 parse
    browser_click "$BOX" parse
    browser_keys Escape
    assert_box parse 895 295 parse
    assert_quiet_console
}

@test "a search highlights frames, and counts one within another once" {
    open_shop
    browser_keys / parse
    browser_point "$BOX" lex
    browser_screenshot search
    assert_text matched 'Matched: 30.00% of all'
    assert_text details '40 samples, 4.00%: lex'
    assert_highlighted 'Parse_price parse parse_list parse'
    browser_click "$BOX" checkout
    assert_text matched 'Matched: 30.00% of all'
    browser_keys Ctrl-F all
    assert_text matched 'Matched: 0.00% of all'
    browser_keys Escape
    assert_text matched ''
    assert_highlighted ''
    browser_click 'document.getElementById("search")'
    browser_keys lex
    assert_text matched 'Matched: 4.00% of all'
    assert_quiet_console
}

@test "a hostile name and a search stay plain text" {
    open_shop
    browser_click "$BOX" "$HOSTILE"
    assert_box "$HOSTILE" 10 1180 "$HOSTILE"
    assert_text details "200 samples, 20.00%: $HOSTILE"
    for text in '.*' '(a' '</script><image'; do
        browser_keys Ctrl-F "$text"
        assert_text matched 'Matched: 20.00% of all'
        assert_highlighted "$HOSTILE"
    done
    browser_screenshot hostile
    assert_equal "$(browser_eval '[window.hacked, document.querySelectorAll("script, image").length]')" '[null,1]'
    assert_quiet_console
}

@test "a deep graph opens at its root with the controls in view, and a search says what it cannot see" {
    open_graph <<END
50000;shop;main;$(seq -s ';' -f 'level_%g' 1100)
49000;shop;main;idle
$(seq -f '1;shop;main;rare_%g' 1000)
END
    browser_click "$BOX" level_3
    assert_box level_1100 10 1180 level_1100
    browser_keys / level_
    browser_screenshot deep
    assert_text matched 'Matched: 50.00% of all (1.00% is in frames too narrow to draw or search)'
    assert_equal "$(browser_eval '[document.getElementById("search"), '"$BOX"'].map(element =>
        element.getBoundingClientRect()).every(box => box.top > 0 && box.bottom < innerHeight)' all)" true
    browser_click 'document.getElementById("reset")'
    assert_box idle 10 578 idle
    browser_keys Ctrl-F main
    assert_text matched 'Matched: 100.00% of all'
    assert_quiet_console
}

@test "without its script the graph has its names and no controls, and an empty graph says so" {
    open_shop
    sed '/^<script>/,/<\/script>$/d' "$BATS_TEST_TMPDIR/flame.svg" >"$BATS_TEST_TMPDIR/plain.svg"
    browser_open "$BATS_TEST_TMPDIR/plain.svg"
    browser_screenshot plain
    assert_box checkout 364 531 checkout
    assert_equal "$(browser_eval 'document.getElementById("search")')" null
    open_graph </dev/null
    assert_text heading 'Known stacks: no stacks'
    assert_quiet_console
}
