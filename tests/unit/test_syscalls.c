#include "unit.h"

#include <sys/syscall.h>

#include "base/alloc.h"
#include "kernel/syscall_names.h"
#include "trace/probes/syscalls/arguments.h"
#include "trace/probes/syscalls/signatures.h"

static void add_piece(struct buffer *pieces, size_t slot, uint64_t address, const void *bytes,
                      size_t length)
{
    struct syscall_piece head = {address, length, slot};
    buffer_add(pieces, &head, sizeof(head));
    buffer_add(pieces, bytes, length);
    buffer_repeat(pieces, '\0', SYSCALL_PIECE_BYTES(length) - sizeof(head) - length);
}

UNIT_TEST(a_selection_of_calls_takes_names_classes_and_negation)
{
    struct syscall_selection calls;
    assert_int_equal(syscall_selection_parse("trace=%file,?absent,close,/^sock", &calls, NULL), 0);
    assert_true(calls.has[SYS_openat] && calls.has[SYS_close] && calls.has[SYS_socketpair]);
    assert_false(calls.has[SYS_read] || calls.has_others);
    assert_int_equal(syscall_selection_parse("!futex,network", &calls, NULL), 0);
    assert_true(calls.has[SYS_read] && calls.has_others);
    assert_false(calls.has[SYS_futex] || calls.has[SYS_connect]);
    const char *const mistakes[] = {"", "read,", "%absent", "/(", "/^zzz", "1024", "signal=all"};
    for (size_t i = 0; i < ARRAY_LENGTH(mistakes); i++)
        assert_int_equal(syscall_selection_parse(mistakes[i], &calls, NULL), -EINVAL);
}

UNIT_TEST(a_negated_selection_of_calls_is_the_complement)
{
    uint64_t seed = 19;
    AUTO_BUFFER struct buffer text = {0};
    for (int round = 0; round < PROPERTY_ROUNDS / 4; round++) {
        struct syscall_selection plain, negated;
        random_damage(&seed, "?read,?%net,?/at$,?7,?all", &text);
        AUTO_FREE char *opposite = xasprintf("!%s", buffer_text(&text));
        if (strchr(opposite, '=') || syscall_selection_parse(buffer_text(&text), &plain, NULL) < 0)
            continue;
        assert_int_equal(syscall_selection_parse(opposite, &negated, NULL), 0);
        for (size_t number = 0; number < SYSCALL_NUMBERS; number++)
            assert_true(plain.has[number] != negated.has[number]);
    }
}

UNIT_TEST(a_call_of_another_abi_never_gets_a_native_name)
{
    assert_string_equal(syscall_label(SYS_openat, ABI_NATIVE).text, "openat");
    assert_string_equal(syscall_label(-1, ABI_NATIVE).text, "syscall_0xffffffff");
    assert_string_equal(syscall_label(20, ABI_32_BIT).text, "syscall_0x14");
    assert_null(syscall_signature_of(SYS_openat, ABI_X32));
    assert_null(syscall_signature_of(-1, ABI_NATIVE));
}

UNIT_TEST(every_call_is_printable_whatever_its_memory_holds)
{
    uint64_t seed = 1919;
    for (int round = 0; round < 10 * PROPERTY_ROUNDS; round++) {
        AUTO_BUFFER struct buffer pieces = {0};
        AUTO_BUFFER struct buffer text = {0};
        struct syscall_event event = {.request.number = round % 500,
                                      .result = random_below(&seed, 100),
                                      .string_bytes = random_below(&seed, 40)};
        for (size_t slot = 0; slot < SYSCALL_ARGUMENTS; slot++) {
            unsigned char bytes[200];
            for (size_t i = 0; i < sizeof(bytes); i++)
                bytes[i] = random_below(&seed, 2)
                               ? 0
                               : random_next(&seed) >> (56 + random_below(&seed, 8));
            event.request.arguments[slot] = random_next(&seed) >> random_below(&seed, 64);
            add_piece(&pieces, slot, event.request.arguments[slot], bytes,
                      random_below(&seed, sizeof(bytes)));
        }
        event.pieces = pieces.data;
        event.pieces_bytes = pieces.length - random_below(&seed, 16);
        for (size_t slot = 0; slot < SYSCALL_ARGUMENTS; slot++)
            syscall_format_argument(&text, &event, slot);
        syscall_format_result(&text, &event);
        for (size_t i = 0; i < text.length; i++)
            assert_in_range(text.data[i], ' ', '~');
    }
}
