#include "trace/probes/syscalls/constants.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

/* The C library defines it as 0 for 64-bit programs. */
#if defined(__aarch64__)
#define KERNEL_O_LARGEFILE 0400000
#else
#define KERNEL_O_LARGEFILE 0100000
#endif

/* The lists are in the order that strace prints them, and packed by hand. */
/* clang-format off */
#define N(constant) {(uint32_t)(constant), #constant}
#define LIST(...) ((const struct constant[]){__VA_ARGS__, {0}})

const struct constants open_flags_names = {
    .values = LIST(N(O_RDONLY), N(O_WRONLY), N(O_RDWR), N(O_ACCMODE)),
    .flags = LIST(N(O_CREAT), N(O_EXCL), N(O_NOCTTY), N(O_TRUNC), N(O_APPEND), N(O_NONBLOCK),
        N(O_SYNC), N(O_DSYNC), N(O_DIRECT), {KERNEL_O_LARGEFILE, "O_LARGEFILE"}, N(O_NOFOLLOW),
        N(O_NOATIME), N(O_CLOEXEC), N(O_PATH), N(O_TMPFILE), N(O_DIRECTORY), N(FASYNC)),
    .value_mask = O_ACCMODE};
const struct constants fd_flags_names = {.flags = LIST(N(O_NONBLOCK), N(O_DIRECT), N(O_CLOEXEC))};
const struct constants descriptor_flags_names = {.flags = LIST(N(FD_CLOEXEC))};
const struct constants at_flags_names = {
    .flags = LIST(N(AT_SYMLINK_NOFOLLOW), N(AT_SYMLINK_FOLLOW), N(AT_NO_AUTOMOUNT),
        N(AT_EMPTY_PATH))};
const struct constants statx_flags_names = {
    .values = LIST(N(AT_STATX_SYNC_AS_STAT), N(AT_STATX_FORCE_SYNC), N(AT_STATX_DONT_SYNC)),
    .flags = LIST(N(AT_SYMLINK_NOFOLLOW), N(AT_SYMLINK_FOLLOW), N(AT_NO_AUTOMOUNT),
        N(AT_EMPTY_PATH)),
    .value_mask = AT_STATX_SYNC_TYPE};
const struct constants access_flags_names = {
    .flags = LIST(N(AT_SYMLINK_NOFOLLOW), N(AT_EACCESS), N(AT_EMPTY_PATH))};
const struct constants unlink_flags_names = {.flags = LIST(N(AT_REMOVEDIR))};
const struct constants rename_flags_names = {
    .flags = LIST(N(RENAME_NOREPLACE), N(RENAME_EXCHANGE), N(RENAME_WHITEOUT))};
const struct constants access_mode_names = {
    .flags = LIST(N(R_OK), N(W_OK), N(X_OK)),
    .zero = "F_OK"};
const struct constants file_type_names = {
    .values = LIST(N(S_IFREG), N(S_IFDIR), N(S_IFLNK), N(S_IFCHR), N(S_IFBLK), N(S_IFIFO),
        N(S_IFSOCK)),
    .flags = LIST(N(S_ISUID), N(S_ISGID), N(S_ISVTX)),
    .value_mask = S_IFMT};
const struct constants whence_names = {
    .values = LIST(N(SEEK_SET), N(SEEK_CUR), N(SEEK_END), N(SEEK_DATA), N(SEEK_HOLE))};
const struct constants lock_operation_names = {
    .flags = LIST(N(LOCK_SH), N(LOCK_EX), N(LOCK_NB), N(LOCK_UN))};
const struct constants lock_type_names = {.values = LIST(N(F_RDLCK), N(F_WRLCK), N(F_UNLCK))};
const struct constants fcntl_command_names = {
    .values = LIST(N(F_DUPFD), N(F_GETFD), N(F_SETFD), N(F_GETFL), N(F_SETFL), N(F_GETLK),
        N(F_SETLK), N(F_SETLKW), N(F_SETOWN), N(F_GETOWN), N(F_OFD_GETLK), N(F_OFD_SETLK),
        N(F_OFD_SETLKW), N(F_DUPFD_CLOEXEC), N(F_SETPIPE_SZ), N(F_GETPIPE_SZ), N(F_ADD_SEALS),
        N(F_GET_SEALS))};
const struct constants ioctl_request_names = {
    .values = LIST(N(TCGETS), N(TCSETS), N(TCSETSW), N(TCSETSF), N(TIOCGWINSZ), N(TIOCSWINSZ),
        N(TIOCGPGRP), N(TIOCSPGRP), N(TIOCSCTTY), N(FIONREAD), N(FIONBIO), N(FIOCLEX),
        N(FIONCLEX), N(FIOASYNC), N(SIOCGIFCONF), N(SIOCGIFFLAGS), N(SIOCGIFADDR),
        N(SIOCGIFINDEX), N(SIOCGIFNAME), N(SIOCGIFMTU))};
const struct constants mount_flags_names = {
    .flags = LIST(N(MS_RDONLY), N(MS_NOSUID), N(MS_NODEV), N(MS_NOEXEC), N(MS_SYNCHRONOUS),
        N(MS_REMOUNT), N(MS_NOATIME), N(MS_NODIRATIME), N(MS_BIND), N(MS_MOVE), N(MS_REC),
        N(MS_SILENT), N(MS_UNBINDABLE), N(MS_PRIVATE), N(MS_SLAVE), N(MS_SHARED), N(MS_RELATIME),
        N(MS_STRICTATIME))};
const struct constants poll_events_names = {
    .flags = LIST(N(POLLIN), N(POLLPRI), N(POLLOUT), N(POLLERR), N(POLLHUP), N(POLLNVAL),
        N(POLLRDNORM), N(POLLRDBAND), N(POLLWRNORM), N(POLLWRBAND), N(POLLRDHUP))};
const struct constants epoll_events_names = {
    .flags = LIST(N(EPOLLIN), N(EPOLLPRI), N(EPOLLOUT), N(EPOLLERR), N(EPOLLHUP), N(EPOLLRDHUP),
        N(EPOLLEXCLUSIVE), N(EPOLLONESHOT), N(EPOLLET))};
const struct constants epoll_operation_names = {
    .values = LIST(N(EPOLL_CTL_ADD), N(EPOLL_CTL_DEL), N(EPOLL_CTL_MOD))};
const struct constants epoll_flags_names = {.flags = LIST(N(EPOLL_CLOEXEC))};
const struct constants eventfd_flags_names = {
    .flags = LIST(N(EFD_SEMAPHORE), N(EFD_CLOEXEC), N(EFD_NONBLOCK))};
const struct constants family_names = {
    .values = LIST(N(AF_UNSPEC), N(AF_UNIX), N(AF_INET), N(AF_INET6), N(AF_NETLINK),
        N(AF_PACKET), N(AF_VSOCK), N(AF_ALG), N(AF_XDP))};
const struct constants socket_type_names = {
    .values = LIST(N(SOCK_STREAM), N(SOCK_DGRAM), N(SOCK_RAW), N(SOCK_SEQPACKET)),
    .flags = LIST(N(SOCK_CLOEXEC), N(SOCK_NONBLOCK)),
    .value_mask = 0xf};
const struct constants socket_flags_names = {.flags = LIST(N(SOCK_CLOEXEC), N(SOCK_NONBLOCK))};
const struct constants ip_protocol_names = {
    .values = LIST(N(IPPROTO_IP), N(IPPROTO_ICMP), N(IPPROTO_TCP), N(IPPROTO_UDP),
        N(IPPROTO_ICMPV6), N(IPPROTO_SCTP), N(IPPROTO_RAW), N(IPPROTO_MPTCP))};
const struct constants netlink_protocol_names = {
    .values = LIST(N(NETLINK_ROUTE), N(NETLINK_SOCK_DIAG), N(NETLINK_AUDIT),
        N(NETLINK_NETFILTER), N(NETLINK_KOBJECT_UEVENT), N(NETLINK_GENERIC))};
const struct constants message_flags_names = {
    .flags = LIST(N(MSG_OOB), N(MSG_PEEK), N(MSG_DONTROUTE), N(MSG_CTRUNC), N(MSG_TRUNC),
        N(MSG_DONTWAIT), N(MSG_EOR), N(MSG_WAITALL), N(MSG_CONFIRM), N(MSG_ERRQUEUE),
        N(MSG_NOSIGNAL), N(MSG_MORE), N(MSG_WAITFORONE), N(MSG_ZEROCOPY), N(MSG_FASTOPEN),
        N(MSG_CMSG_CLOEXEC))};
const struct constants shutdown_how_names = {.values = LIST(N(SHUT_RD), N(SHUT_WR), N(SHUT_RDWR))};
const struct constants option_level_names = {
    .values = LIST(N(SOL_IP), N(SOL_SOCKET), N(SOL_TCP), N(SOL_IPV6), N(SOL_PACKET),
        N(SOL_NETLINK))};
const struct constants socket_option_names = {
    .values = LIST(N(SO_REUSEADDR), N(SO_TYPE), N(SO_ERROR), N(SO_BROADCAST), N(SO_SNDBUF),
        N(SO_RCVBUF), N(SO_KEEPALIVE), N(SO_PRIORITY), N(SO_LINGER), N(SO_REUSEPORT),
        N(SO_PASSCRED), N(SO_PEERCRED), N(SO_RCVTIMEO), N(SO_SNDTIMEO), N(SO_BINDTODEVICE),
        N(SO_ATTACH_FILTER), N(SO_ACCEPTCONN), N(SO_MARK), N(SO_PROTOCOL), N(SO_DOMAIN))};
const struct constants tcp_option_names = {
    .values = LIST(N(TCP_NODELAY), N(TCP_MAXSEG), N(TCP_CORK), N(TCP_KEEPIDLE), N(TCP_KEEPINTVL),
        N(TCP_KEEPCNT), N(TCP_DEFER_ACCEPT), N(TCP_INFO), N(TCP_QUICKACK), N(TCP_CONGESTION),
        N(TCP_USER_TIMEOUT), N(TCP_FASTOPEN))};
const struct constants ip_option_names = {
    .values = LIST(N(IP_TOS), N(IP_TTL), N(IP_PKTINFO), N(IP_MTU_DISCOVER), N(IP_RECVERR),
        N(IP_FREEBIND), N(IP_TRANSPARENT), N(IP_BIND_ADDRESS_NO_PORT))};
const struct constants ipv6_option_names = {
    .values = LIST(N(IPV6_V6ONLY), N(IPV6_RECVERR), N(IPV6_RECVPKTINFO), N(IPV6_TCLASS))};
const struct constants clone_flags_names = {
    .flags = LIST(N(CLONE_VM), N(CLONE_FS), N(CLONE_FILES), N(CLONE_SIGHAND), N(CLONE_PIDFD),
        N(CLONE_PTRACE), N(CLONE_VFORK), N(CLONE_PARENT), N(CLONE_THREAD), N(CLONE_NEWNS),
        N(CLONE_SYSVSEM), N(CLONE_SETTLS), N(CLONE_PARENT_SETTID), N(CLONE_CHILD_CLEARTID),
        N(CLONE_UNTRACED), N(CLONE_CHILD_SETTID), N(CLONE_NEWCGROUP), N(CLONE_NEWUTS),
        N(CLONE_NEWIPC), N(CLONE_NEWUSER), N(CLONE_NEWPID), N(CLONE_NEWNET), N(CLONE_IO))};
const struct constants wait_flags_names = {
    .flags = LIST(N(WNOHANG), N(WEXITED), N(WSTOPPED), N(WCONTINUED), N(WNOWAIT), N(__WCLONE),
        N(__WALL), N(__WNOTHREAD))};
const struct constants mask_how_names = {
    .values = LIST(N(SIG_BLOCK), N(SIG_UNBLOCK), N(SIG_SETMASK))};
const struct constants protection_names = {
    .flags = LIST(N(PROT_READ), N(PROT_WRITE), N(PROT_EXEC), N(PROT_GROWSDOWN)),
    .zero = "PROT_NONE"};
const struct constants map_flags_names = {
    .values = LIST(N(MAP_SHARED), N(MAP_PRIVATE), N(MAP_SHARED_VALIDATE)),
    .flags = LIST(N(MAP_FIXED), N(MAP_ANONYMOUS), N(MAP_NORESERVE), N(MAP_POPULATE),
        N(MAP_NONBLOCK), N(MAP_GROWSDOWN), N(MAP_DENYWRITE), N(MAP_LOCKED), N(MAP_STACK),
        N(MAP_HUGETLB), N(MAP_FIXED_NOREPLACE)),
    .value_mask = MAP_TYPE};
const struct constants advice_names = {
    .values = LIST(N(MADV_NORMAL), N(MADV_RANDOM), N(MADV_SEQUENTIAL), N(MADV_WILLNEED),
        N(MADV_DONTNEED), N(MADV_FREE), N(MADV_REMOVE), N(MADV_DONTFORK), N(MADV_DOFORK),
        N(MADV_HUGEPAGE), N(MADV_NOHUGEPAGE), N(MADV_DONTDUMP), N(MADV_DODUMP),
        N(MADV_WIPEONFORK))};
const struct constants clock_names = {
    .values = LIST(N(CLOCK_REALTIME), N(CLOCK_MONOTONIC), N(CLOCK_PROCESS_CPUTIME_ID),
        N(CLOCK_THREAD_CPUTIME_ID), N(CLOCK_MONOTONIC_RAW), N(CLOCK_REALTIME_COARSE),
        N(CLOCK_MONOTONIC_COARSE), N(CLOCK_BOOTTIME))};
const struct constants timer_flags_names = {.flags = LIST(N(TIMER_ABSTIME))};
const struct constants futex_operation_names = {
    .values = LIST(N(FUTEX_WAIT), N(FUTEX_WAKE), N(FUTEX_REQUEUE), N(FUTEX_CMP_REQUEUE),
        N(FUTEX_WAKE_OP), N(FUTEX_LOCK_PI), N(FUTEX_UNLOCK_PI), N(FUTEX_TRYLOCK_PI),
        N(FUTEX_WAIT_BITSET), N(FUTEX_WAKE_BITSET), N(FUTEX_WAIT_PRIVATE), N(FUTEX_WAKE_PRIVATE),
        N(FUTEX_REQUEUE_PRIVATE), N(FUTEX_CMP_REQUEUE_PRIVATE), N(FUTEX_WAKE_OP_PRIVATE),
        N(FUTEX_LOCK_PI_PRIVATE), N(FUTEX_UNLOCK_PI_PRIVATE), N(FUTEX_TRYLOCK_PI_PRIVATE),
        N(FUTEX_WAIT_BITSET_PRIVATE), N(FUTEX_WAKE_BITSET_PRIVATE)),
    .flags = LIST(N(FUTEX_CLOCK_REALTIME)),
    .value_mask = 0xff};
const struct constants resource_names = {
    .values = LIST(N(RLIMIT_CPU), N(RLIMIT_FSIZE), N(RLIMIT_DATA), N(RLIMIT_STACK),
        N(RLIMIT_CORE), N(RLIMIT_RSS), N(RLIMIT_NPROC), N(RLIMIT_NOFILE), N(RLIMIT_MEMLOCK),
        N(RLIMIT_AS), N(RLIMIT_LOCKS), N(RLIMIT_SIGPENDING), N(RLIMIT_MSGQUEUE), N(RLIMIT_NICE),
        N(RLIMIT_RTPRIO), N(RLIMIT_RTTIME))};
const struct constants prctl_option_names = {
    .values = LIST(N(PR_SET_PDEATHSIG), N(PR_GET_DUMPABLE), N(PR_SET_DUMPABLE),
        N(PR_SET_KEEPCAPS), N(PR_SET_NAME), N(PR_GET_NAME), N(PR_GET_SECCOMP), N(PR_SET_SECCOMP),
        N(PR_CAPBSET_READ), N(PR_CAPBSET_DROP), N(PR_SET_CHILD_SUBREAPER),
        N(PR_SET_NO_NEW_PRIVS), N(PR_GET_NO_NEW_PRIVS), N(PR_CAP_AMBIENT))};
/* clang-format on */

static void add_name(struct buffer *text, size_t start, const char *name)
{
    if (text->length > start)
        buffer_add_char(text, '|');
    buffer_add_text(text, name);
}

void constants_format(struct buffer *text, const struct constants *constants, uint64_t number)
{
    size_t start = text->length;
    uint64_t mask = constants->flags ? constants->value_mask : UINT64_MAX;
    for (const struct constant *value = constants->values; value && value->name; value++) {
        if ((number & mask) == value->value) {
            add_name(text, start, value->name);
            number &= ~mask;
            break;
        }
    }
    for (const struct constant *flag = constants->flags; flag && flag->name; flag++) {
        if ((number & flag->value) == flag->value) {
            add_name(text, start, flag->name);
            number &= ~flag->value;
        }
    }
    if (number)
        buffer_printf(text, "%s%#" PRIx64, text->length > start ? "|" : "", number);
    else if (text->length == start)
        buffer_add_text(text, constants->zero ?: "0");
}
