#include "unit.h"

#include <elf.h>

#include "base/file.h"
#include "kernel/syscall_names.h"

UNIT_TEST(a_32_bit_program_is_told_by_its_auxiliary_vector)
{
    AUTO_BUFFER struct buffer own = {0};
    assert_int_equal(file_read(AT_FDCWD, "/proc/self/auxv", SMALL_FILE_MAX, &own), 0);
    assert_false(syscall_abi_is_foreign(own.data, own.length));

    const Elf32_auxv_t narrow[] = {{AT_PAGESZ, {4096}}, {AT_CLKTCK, {100}}, {0}, {0}};
    assert_true(syscall_abi_is_foreign(narrow, sizeof(narrow)));
}
