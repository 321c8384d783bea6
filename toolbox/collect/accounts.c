#include "collect/accounts.h"

#include "base/text.h"
#include "base/units.h"
#include "base/worker.h"
#include "collect/subject.h"
#include "container/root.h"
#include "kernel/inroot.h"

#define ACCOUNT_FILE_MAX (64 * MIB)

static const char *const account_files[] = {"/etc/passwd", "/etc/group"};

struct loading {
    int root_fd;
    struct accounts *accounts;
};

static int read_file(void *context, size_t job, struct buffer *reply)
{
    const struct loading *loading = context;
    int result = inroot_read(loading->root_fd, account_files[job], ACCOUNT_FILE_MAX, reply);
    if (result < 0)
        buffer_set_length(reply, 0);
    return result;
}

static void parse_file(void *context, size_t job, int result, const struct buffer *reply)
{
    struct accounts *accounts = ((struct loading *)context)->accounts;
    if (result == 0)
        id_names_parse(buffer_text(reply), job == 0 ? &accounts->users : &accounts->groups);
    else if (result != -ENOENT && result != -ENOTDIR && !accounts->problem.status)
        error_record(&accounts->problem, STATUS_CANNOT_MEASURE, 0, "%s: %s", account_files[job],
                     result == -EFBIG   ? "it is larger than 64 MiB"
                     : result == -ENXIO ? "not a regular file"
                     : result == -ETIME ? "the read blocked"
                                        : strerror(-result));
}

/* Returns whether the map differs from our own. */
static bool load_map(const struct target *target, const char *file, struct id_map *map)
{
    AUTO_BUFFER struct buffer theirs = {0};
    AUTO_BUFFER struct buffer ours = {0};
    if (file_read(target->pid_fd, file, SMALL_FILE_MAX, &theirs) < 0)
        return false;
    id_map_parse(buffer_text(&theirs), map);
    /* Read from inside the same namespace, the map leads to the parent's ids and not to ours. */
    file_read(AT_FDCWD, short_text_of("/proc/self/%s", file).text, SMALL_FILE_MAX, &ours);
    return !text_equal(buffer_text(&theirs), buffer_text(&ours));
}

void accounts_load_maps(const struct target *target, struct accounts *accounts)
{
    *accounts = (struct accounts){0};
    accounts->is_mapped = load_map(target, "uid_map", &accounts->uid_map);
    accounts->is_mapped |= load_map(target, "gid_map", &accounts->gid_map);
}

void accounts_load_names(const struct target *target, int root_fd, struct accounts *accounts)
{
    int result = worker_run_batch(&(struct worker_batch){
        .job_count = ARRAY_LENGTH(account_files),
        .timeout_usec = target->host->timeout_usec,
        .context = &(struct loading){root_fd, accounts},
        .subject = target_subject(target),
        .run = read_file,
        .collect = parse_file,
    });
    if (result < 0)
        error_record(&accounts->problem, STATUS_CANNOT_MEASURE, -result, "cannot start a worker");
}

void accounts_load(const struct target *target, struct accounts *accounts)
{
    accounts_load_maps(target, accounts);
    AUTO_CLOSE int root_fd = target_open_root(target, NULL);
    if (root_fd >= 0)
        accounts_load_names(target, root_fd, accounts);
}

void accounts_free(struct accounts *accounts)
{
    id_names_free(&accounts->users);
    id_names_free(&accounts->groups);
    VEC_FREE(&accounts->uid_map);
    VEC_FREE(&accounts->gid_map);
}

uid_t accounts_uid(const struct accounts *accounts, uid_t host_uid)
{
    return accounts->is_mapped ? id_map_inside(&accounts->uid_map, host_uid) : host_uid;
}

gid_t accounts_gid(const struct accounts *accounts, gid_t host_gid)
{
    return accounts->is_mapped ? id_map_inside(&accounts->gid_map, host_gid) : host_gid;
}

const char *accounts_user_name(const struct accounts *accounts, uid_t uid)
{
    return id_names_find(&accounts->users, uid);
}

const char *accounts_group_name(const struct accounts *accounts, gid_t gid)
{
    return id_names_find(&accounts->groups, gid);
}

static const char *name_or_number(const char *name, unsigned id, struct short_text *spare)
{
    if (!name)
        *spare = short_text_of("%u", id);
    return name ?: spare->text;
}

const char *accounts_user_label(const struct accounts *accounts, uid_t uid,
                                struct short_text *spare)
{
    return name_or_number(accounts_user_name(accounts, uid), uid, spare);
}

const char *accounts_group_label(const struct accounts *accounts, gid_t gid,
                                 struct short_text *spare)
{
    return name_or_number(accounts_group_name(accounts, gid), gid, spare);
}
