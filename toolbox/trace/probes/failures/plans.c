#include "trace/probes/failures/plans.h"

#include "base/text.h"

#define PATH(at) .object = OBJECT_PATH, .slot = (at)
#define PATH_AT(at) .object = OBJECT_PATH_AT, .slot = (at)
#define DESCRIPTOR(at) .object = OBJECT_DESCRIPTOR, .slot = (at)

/* By name, so it serves every CPU. */
static const struct {
    const char *calls;
    struct failure_plan plan;
} lines[] = {
    {"open", {.family = FAMILY_OPEN, PATH(0), .flags_slot = 1}},
    {"openat", {.family = FAMILY_OPEN, PATH_AT(1), .flags_slot = 2}},
    {"openat2", {.family = FAMILY_OPEN, PATH_AT(1)}},
    {"stat lstat access readlink statfs getxattr lgetxattr", {.family = FAMILY_LOOK, PATH(0)}},
    {"newfstatat statx faccessat faccessat2 readlinkat", {.family = FAMILY_LOOK, PATH_AT(1)}},
    {"creat mkdir mknod", {.family = FAMILY_CREATE, PATH(0)}},
    {"mkdirat mknodat", {.family = FAMILY_CREATE, PATH_AT(1)}},
    {"symlink link", {.family = FAMILY_CREATE, PATH(1)}},
    {"symlinkat", {.family = FAMILY_CREATE, PATH_AT(2)}},
    {"linkat", {.family = FAMILY_CREATE, PATH_AT(3)}},
    {"unlink rmdir", {.family = FAMILY_REMOVE, PATH(0)}},
    {"unlinkat", {.family = FAMILY_REMOVE, PATH_AT(1)}},
    {"rename", {.family = FAMILY_RENAME, PATH(0), .second_slot = 1}},
    {"renameat renameat2", {.family = FAMILY_RENAME, PATH_AT(1), .second_slot = 3}},
    {"execve", {.family = FAMILY_EXEC, PATH(0), .eagain_is_limit = true}},
    {"execveat", {.family = FAMILY_EXEC, PATH_AT(1), .eagain_is_limit = true}},
    {"chdir chroot chmod chown lchown truncate utime utimes setxattr lsetxattr umount2", {PATH(0)}},
    {"mount inotify_add_watch", {PATH(1)}},
    {"fchmodat fchmodat2 fchownat utimensat", {PATH_AT(1)}},
    {"clone clone3 fork vfork", {.family = FAMILY_FORK, .eagain_is_limit = true}},
    {"mmap", {.family = FAMILY_MAP, DESCRIPTOR(4), .eagain_is_limit = true}},
    {"mremap", {.family = FAMILY_MAP, .eagain_is_limit = true}},
    {"mlock mlock2 mlockall io_setup timer_create", {.eagain_is_limit = true}},
    {"socket", {.family = FAMILY_SOCKET}},
    {"bind", {.family = FAMILY_BIND, .object = OBJECT_ADDRESS, .slot = 1}},
    {"connect", {.family = FAMILY_CONNECT, .object = OBJECT_ADDRESS, .slot = 1}},
    {"flock", {.family = FAMILY_FLOCK, DESCRIPTOR(0)}},
    {"fcntl", {.family = FAMILY_FCNTL, DESCRIPTOR(0)}},
    {"write pwrite64 sendto", {.family = FAMILY_WRITE, DESCRIPTOR(0)}},
    {"writev pwritev pwritev2", {.family = FAMILY_WRITE_VECTORS, DESCRIPTOR(0)}},
    {"read pread64 readv preadv preadv2 fsync fdatasync ftruncate fallocate fchmod fchown fstat "
     "getdents64 sendfile ioctl sync_file_range fsetxattr sendmsg recvmsg recvfrom",
     {DESCRIPTOR(0)}},
    {"copy_file_range splice", {DESCRIPTOR(2)}},
    {"nanosleep clock_nanosleep select pselect6 epoll_wait epoll_pwait epoll_pwait2 wait4",
     {.family = FAMILY_SLEEP}},
};

struct failure_plan failure_plan_of(const char *call)
{
    for (size_t i = 0; call && i < ARRAY_LENGTH(lines); i++)
        if (text_list_has(lines[i].calls, " ", call))
            return lines[i].plan;
    return (struct failure_plan){0};
}
