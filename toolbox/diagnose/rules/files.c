#include "diagnose/rules/rules.h"

static bool is_full(const struct inquiry *inquiry, const struct mount_facts *mount)
{
    double space = pct_of(mount->used_bytes, figure_add(mount->used_bytes, mount->available_bytes));
    double inodes = pct_of(figure_subtract(mount->inodes, mount->inodes_available), mount->inodes);
    const char *point = mount->point ?: "?";
    if (space >= FILESYSTEM_WARNING_PCT && mount->available_bytes.value < FILESYSTEM_SPARE_BYTES) {
        raise_finding(inquiry, CODE_FS_FULL, critical_if(space >= FILESYSTEM_CRITICAL_PCT),
                      xasprintf("%s is %s full, with %s left", point, format_share(space).text,
                                format_bytes(mount->available_bytes.value).text),
                      xasprintf("statfs: %s of %s used on %s",
                                format_bytes(mount->used_bytes.value).text,
                                format_bytes(mount->size_bytes.value).text, mount->type ?: "?"),
                      "df -h");
        return true;
    }
    if (!(inodes >= FILESYSTEM_WARNING_PCT) ||
        mount->inodes_available.value >= FILESYSTEM_SPARE_INODES)
        return false;
    raise_finding(inquiry, CODE_FS_FULL, critical_if(inodes >= FILESYSTEM_CRITICAL_PCT),
                  xasprintf("%s has used %s of its inodes, so new files will be refused", point,
                            format_share(inodes).text),
                  xasprintf("statfs: %" PRIu64 " of %" PRIu64 " inodes free",
                            mount->inodes_available.value, mount->inodes.value),
                  "df -i");
    return true;
}

static int compare_devices(const void *a, const void *b)
{
    const struct mount_facts *first = *(const struct mount_facts *const *)a;
    const struct mount_facts *second = *(const struct mount_facts *const *)b;
    return COMPARE(first->device.value, second->device.value) ?: COMPARE(first, second);
}

static void check_mounts(const struct inquiry *inquiry)
{
    cannot_check(inquiry, CODE_FS_FULL, inquiry->after->mounts_problem);
    struct {
        VEC_OF(const struct mount_facts *);
    } writable = {0};
    VEC_FOREACH (mount, &inquiry->after->mounts)
        if (!mount->is_read_only.value)
            VEC_PUSH(&writable, mount);
    VEC_SORT(&writable, compare_devices);
    /* Engines bind /etc/hosts and its like from one disk, which is one finding. */
    const struct mount_facts *reported = NULL;
    for (size_t i = 0; i < writable.count; i++) {
        const struct mount_facts *mount = writable.items[i];
        if (reported && reported->device.value == mount->device.value)
            continue;
        AUTO_FREE char *reason =
            mount->problem ? xasprintf("cannot measure %s: %s", mount->point ?: "?", mount->problem)
                           : NULL;
        if (!cannot_check(inquiry, CODE_FS_FULL, reason) && is_full(inquiry, mount))
            reported = mount;
    }
    VEC_FREE(&writable);
}

static int compare_inodes(const void *left, const void *right)
{
    const struct file_facts *a = left;
    const struct file_facts *b = right;
    return COMPARE(a->device.value, b->device.value) ?: COMPARE(a->inode.value, b->inode.value);
}

static bool fills_its_mount(const struct snapshot *snapshot, const struct file_facts *file)
{
    VEC_FOREACH (mount, &snapshot->mounts)
        if (mount->device.value == file->device.value &&
            pct_of(file->allocated_bytes, mount->size_bytes) >= DELETED_OF_MOUNT_PCT)
            return true;
    return false;
}

static void check_deleted(const struct inquiry *inquiry)
{
    cannot_check(inquiry, CODE_DELETED_OPEN, inquiry->after->files_problem);
    struct {
        VEC_OF(struct file_facts);
    } deleted = {0};
    VEC_FOREACH (file, &inquiry->after->files)
        if (file->is_deleted.value)
            VEC_PUSH(&deleted, *file);
    VEC_SORT(&deleted, compare_inodes);
    uint64_t total = 0;
    size_t count = 0;
    const struct file_facts *largest = NULL;
    VEC_FOREACH (file, &deleted) {
        if (file != deleted.items && compare_inodes(file, file - 1) == 0)
            continue;
        total += file->allocated_bytes.value;
        count++;
        if (!largest || file->allocated_bytes.value > largest->allocated_bytes.value)
            largest = file;
    }
    if (largest && (total >= DELETED_MIN_BYTES || fills_its_mount(inquiry->after, largest)))
        raise_finding(inquiry, CODE_DELETED_OPEN, SEVERITY_WARNING,
                      xasprintf("PID %" PRIu64 " (%s) still holds %s, which takes %s",
                                largest->pid.value, comm_of(inquiry, largest->pid),
                                largest->name ?: "?",
                                format_bytes(largest->allocated_bytes.value).text),
                      xasprintf("/proc/PID/fd: %s in %zu deleted file%s", format_bytes(total).text,
                                count, count == 1 ? "" : "s"),
                      "lsof +L1");
    VEC_FREE(&deleted);
}

void check_files(const struct inquiry *inquiry)
{
    check_mounts(inquiry);
    check_deleted(inquiry);
}
