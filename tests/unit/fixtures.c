#include "unit.h"

#include "base/alloc.h"
#include "base/file.h"

int open_fixture(const char *name)
{
    AUTO_FREE char *path = xasprintf("tests/fixtures/%s", name);
    int fd = file_open(AT_FDCWD, path, O_PATH | O_DIRECTORY);
    assert_true(fd >= 0);
    return fd;
}
