/* Runs every unit test, or those whose names match the pattern given, and prints TAP. */
#include "unit.h"

#include "base/alloc.h"

extern const struct CMUnitTest *const __start_unit_tests[];
extern const struct CMUnitTest *const __stop_unit_tests[];

int main(int argc, char **argv)
{
    size_t count = (size_t)(__stop_unit_tests - __start_unit_tests);
    AUTO_FREE struct CMUnitTest *tests = xcalloc(count, sizeof(*tests));
    for (size_t i = 0; i < count; i++)
        tests[i] = *__start_unit_tests[i];
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    cmocka_set_message_output(CM_OUTPUT_TAP);
    return _cmocka_run_group_tests("unit", tests, count, NULL, NULL) != 0;
}
