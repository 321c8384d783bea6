#include "base/file_limit.h"

#include <sys/resource.h>

uint64_t file_limit_raise(void)
{
    struct rlimit files = {0};
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) == 0)
        return files.rlim_max;
    return files.rlim_cur;
}
