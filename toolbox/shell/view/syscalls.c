/*
 * The view's seccomp filter. Among what it leaves out: sockets, since one on a read-only mount
 * still accepts connections; open_by_handle_at(), which CAP_DAC_READ_SEARCH would turn on the
 * host's files; locks, which could stall the container; and mounts, devices, reboot() and sync().
 */
#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "base/text.h"
#include "shell/view/init.h"

/* By name, since each architecture has only some of them. */
static const char allowed_calls[] =
    "read readv pread64 write writev pwrite64 sendfile lseek close close_range dup dup2 dup3 pipe "
    "pipe2 poll ppoll select pselect6 "
    "open openat creat stat lstat fstat newfstatat statx statfs fstatfs access faccessat "
    "faccessat2 readlink readlinkat getdents getdents64 getcwd chdir fchdir umask "
    "mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat symlink symlinkat "
    "chmod fchmod fchmodat chown fchown lchown fchownat utime utimes utimensat truncate ftruncate "
    "fsync fdatasync "
    "brk mmap munmap mremap mprotect madvise futex arch_prctl set_tid_address set_robust_list rseq "
    "fork vfork execve exit exit_group wait4 waitid kill tgkill setsid setpgid getpgid getpgrp "
    "getsid getpid getppid gettid getuid geteuid getgid getegid getgroups setuid setgid "
    "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait sigaltstack "
    "restart_syscall pause alarm setitimer nanosleep clock_nanosleep clock_gettime gettimeofday "
    "time times getrusage getrlimit prlimit64 getrandom uname sysinfo sched_yield";

/* Those of a terminal, without TIOCSTI. A filesystem's own can act through a read-only mount. */
static const unsigned allowed_ioctls[] = {
    TCGETS,
    TCSETS,
    TCSETSW,
    TCSETSF,
    TCFLSH,
    FIONREAD,
    TIOCGWINSZ,
    TIOCSWINSZ,
    TIOCGPGRP,
    TIOCSPGRP,
    TIOCSCTTY,
    /* TCGETS2 and its three setters, which glibc 2.42 uses and its headers do not define. */
    0x802c542a,
    0x402c542b,
    0x402c542c,
    0x402c542d,
};
static const unsigned allowed_fcntls[] = {F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD,
                                          F_SETFD, F_GETFL,         F_SETFL};

static int allow_by_name(scmp_filter_ctx filter)
{
    AUTO_FREE char *names = xstrdup(allowed_calls);
    int result = 0;
    for (char *cursor = names, *name; result == 0 && (name = text_next_word(&cursor));) {
        int number = seccomp_syscall_resolve_name(name);
        if (number >= 0)
            result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, number, 0);
    }
    return result;
}

static int allow_commands(scmp_filter_ctx filter, int call, const unsigned *commands, size_t count)
{
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++)
        result =
            seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 1, SCMP_A1(SCMP_CMP_EQ, commands[i], 0));
    return result;
}

int view_filter_system_calls(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    if (!filter)
        return -ENOMEM;
    int result =
        allow_by_name(filter)
            ?: allow_commands(filter, SCMP_SYS(ioctl), allowed_ioctls, ARRAY_LENGTH(allowed_ioctls))
            ?: allow_commands(filter, SCMP_SYS(fcntl), allowed_fcntls, ARRAY_LENGTH(allowed_fcntls));
    /* Any other new namespace takes a capability. */
    result = result
                 ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1,
                                     SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, 0));
    /* A filter cannot read its flags. After ENOSYS, libc falls back on clone(). */
    result = result ?: seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
    /* If it failed, nproc would print 1. */
    result = result ?: seccomp_rule_add(filter, SCMP_ACT_TRAP, SCMP_SYS(sched_getaffinity), 0);
    result = result ?: seccomp_load(filter);
    seccomp_release(filter);
    return result;
}
