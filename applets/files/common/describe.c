#include "applets/files/common/describe.h"

#include <inttypes.h>
#include <time.h>

#include "output/record.h"

enum {
    HALF_A_YEAR_SEC = 31556952 / 2
};

static const struct file_type {
    mode_t type;
    char letter;
    const char *name;
} file_types[] = {
    {S_IFREG, '-', "regular file"},
    {S_IFDIR, 'd', "directory"},
    {S_IFLNK, 'l', "symbolic link"},
    {S_IFIFO, 'p', "fifo"},
    {S_IFSOCK, 's', "socket"},
    {S_IFCHR, 'c', "character special file"},
    {S_IFBLK, 'b', "block special file"},
    {0, '?', "weird file"},
};

static const struct file_type *type_of(mode_t mode)
{
    const struct file_type *type = file_types;
    while (type->type && type->type != (mode & S_IFMT))
        type++;
    return type;
}

const char *file_type_name(mode_t mode)
{
    return type_of(mode)->name;
}

struct short_text format_mode(mode_t mode)
{
    struct short_text letters = short_text_of("%crwxrwxrwx", type_of(mode)->letter);
    for (int bit = 0; bit < 9; bit++)
        if (!(mode & (S_IRUSR >> bit)))
            letters.text[1 + bit] = '-';
    if (mode & S_ISUID)
        letters.text[3] = mode & S_IXUSR ? 's' : 'S';
    if (mode & S_ISGID)
        letters.text[6] = mode & S_IXGRP ? 's' : 'S';
    if (mode & S_ISVTX)
        letters.text[9] = mode & S_IXOTH ? 't' : 'T';
    return letters;
}

struct short_text format_size_up(uint64_t bytes)
{
    if (bytes < KIB)
        return short_text_of("%" PRIu64, bytes);
    const char *suffix = "KMGTPE";
    uint64_t unit = KIB;
    for (; divide_up(bytes, unit) >= KIB; unit *= KIB)
        suffix++;
    uint64_t tenths = bytes / unit * 10 + divide_up(bytes % unit * 10, unit);
    return tenths < 100 ? short_text_of("%d.%d%c", (int)tenths / 10, (int)tenths % 10, *suffix)
                        : short_text_of("%" PRIu64 "%c", divide_up(bytes, unit), *suffix);
}

struct short_text format_full_time(struct timespec time)
{
    struct tm parts;
    char moment[32];
    char zone[8];
    if (!localtime_r(&time.tv_sec, &parts) || !strftime(moment, sizeof(moment), "%F %T", &parts) ||
        !strftime(zone, sizeof(zone), "%z", &parts))
        return short_text_of("%jd.%09ld", (intmax_t)time.tv_sec, time.tv_nsec);
    return short_text_of("%s.%09ld %s", moment, time.tv_nsec, zone);
}

struct short_text format_short_time(struct timespec time, time_t now)
{
    struct short_text moment;
    struct tm parts;
    if (!localtime_r(&time.tv_sec, &parts))
        return format_full_time(time);
    if (time.tv_sec <= now && time.tv_sec > now - HALF_A_YEAR_SEC)
        strftime(moment.text, sizeof(moment.text), "%b %e %H:%M", &parts);
    else
        strftime(moment.text, sizeof(moment.text), "%b %e  %Y", &parts);
    return moment;
}

struct file_owner file_owner_of(const struct file_session *session, const struct stat *status)
{
    const struct accounts *accounts = &session->accounts;
    uid_t uid = accounts_uid(accounts, status->st_uid);
    gid_t gid = accounts_gid(accounts, status->st_gid);
    return (struct file_owner){uid, gid, accounts_user_name(accounts, uid),
                               accounts_group_name(accounts, gid)};
}

static struct value usec_of(struct timespec time)
{
    int64_t usec;
    if (__builtin_mul_overflow(time.tv_sec, USEC_PER_SEC, &usec) ||
        __builtin_add_overflow(usec, time.tv_nsec / (long)NSEC_PER_USEC, &usec))
        return NO_VALUE;
    return value_int(usec);
}

void record_file(struct file_session *session, const char *path, const struct stat *status,
                 const char *link)
{
    struct output *out = session->out;
    struct file_owner owner = file_owner_of(session, status);
    record_begin_object(out, NULL);
    record_field(out, "path", value_text(path));
    record_field(out, "type", value_text(file_type_name(status->st_mode)));
    record_field(out, "mode", value_text(short_text_of("%04o", status->st_mode & ALLPERMS).text));
    record_field(out, "size_bytes", value_int(status->st_size));
    record_field(out, "disk_bytes", value_uint(file_disk_bytes(status)));
    record_field(out, "inode", value_uint(status->st_ino));
    record_field(out, "links", value_uint(status->st_nlink));
    record_field(out, "uid", value_uint(owner.uid));
    record_field(out, "gid", value_uint(owner.gid));
    record_field(out, "user", value_optional_text(owner.user));
    record_field(out, "group", value_optional_text(owner.group));
    record_field(out, "accessed_usec", usec_of(status->st_atim));
    record_field(out, "modified_usec", usec_of(status->st_mtim));
    record_field(out, "changed_usec", usec_of(status->st_ctim));
    record_field(out, "link", value_optional_text(link));
    record_end(out);
}
