/* The limits that the sandbox's reader puts on itself. */
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/figure.h"
#include "base/file.h"
#include "kernel/capabilities.h"
#include "unwind/sandbox.h"

/* What is mapped already is the caller's, and under ASan that is terabytes. */
static int limit_memory(void)
{
    AUTO_BUFFER struct buffer statm = {0};
    int result = file_read_record(AT_FDCWD, "/proc/self/statm", &statm);
    struct rlimit limit;
    if (result < 0 || getrlimit(RLIMIT_AS, &limit) < 0)
        return result ?: negative_errno();
    uint64_t mapped = figure_parse(statm.data).value * (uint64_t)getpagesize();
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, mapped + SANDBOX_MEMORY_BYTES);
    return setrlimit(RLIMIT_AS, &limit) < 0 ? negative_errno() : 0;
}

static int filter_system_calls(void)
{
    /* libelf calls fcntl() and fstat(), and qsort() calls sysinfo(). */
    static const int allowed[] = {
        SCMP_SYS(read),       SCMP_SYS(pread64),       SCMP_SYS(lseek),        SCMP_SYS(close),
        SCMP_SYS(fstat),      SCMP_SYS(newfstatat),    SCMP_SYS(recvfrom),     SCMP_SYS(recvmsg),
        SCMP_SYS(sendto),     SCMP_SYS(brk),           SCMP_SYS(munmap),       SCMP_SYS(mremap),
        SCMP_SYS(madvise),    SCMP_SYS(futex),         SCMP_SYS(getrandom),    SCMP_SYS(sysinfo),
        SCMP_SYS(exit_group), SCMP_SYS(clock_gettime), SCMP_SYS(rt_sigreturn),
    };
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    if (!filter)
        return -ENOMEM;
    int result = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(allowed); i++)
        result = result ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
    result = result
                 ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
                                     SCMP_A1(SCMP_CMP_EQ, F_GETFD, 0))
                 ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 2,
                                     SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0),
                                     SCMP_A3(SCMP_CMP_MASKED_EQ, MAP_ANONYMOUS, MAP_ANONYMOUS))
                 ?: seccomp_load(filter);
    seccomp_release(filter);
    return result;
}

int sandbox_confine(void)
{
    int result = limit_memory() ?: capabilities_keep_only(0, NULL);
    /* A core dump would hold the container's memory. */
    prctl(PR_SET_DUMPABLE, 0);
    return result ?: filter_system_calls();
}
