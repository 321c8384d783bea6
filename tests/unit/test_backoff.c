#include "unit.h"

#include "base/backoff.h"
#include "base/units.h"

UNIT_TEST(backoff_doubles_up_to_a_minute_and_starts_again_after_an_answer)
{
    static const uint64_t seconds[] = {4, 8, 16, 32, 60, 60, 4};
    struct backoff blocked = {.key = {.subject = 1, .item = 2}};
    uint64_t now = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(seconds); i++) {
        if (i == ARRAY_LENGTH(seconds) - 1)
            backoff_note_answered(blocked.key);
        backoff_note_blocked(blocked, USEC_PER_SEC, now);
        backoff_settle(now);
        assert_null(backoff_find((struct backoff_key){.subject = 1, .item = 3}, now));
        now += seconds[i] * USEC_PER_SEC;
        assert_non_null(backoff_find(blocked.key, now - 1));
        assert_null(backoff_find(blocked.key, now));
    }
}
