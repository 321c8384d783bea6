#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/intern.h"
#include "base/text.h"
#include "collect/files/mounts.h"
#include "evidence/courses.h"
#include "evidence/gathering.h"

enum {
    READINGS = 7
};

struct recording {
    struct file_courses_evidence *evidence;
    struct intern_pool keys; /* the number of one is its place among the courses */
    uint64_t at_usec;
};

struct course_key {
    const char *of, *path;
    struct figure pid, device;
    uint64_t first, second; /* these tell it from the others of its kind */
};

static void record(struct recording *recording, struct course_key course, struct figure value)
{
    const uint64_t key[] = {(uintptr_t)course.of, course.first, course.second};
    uint32_t number = intern(&recording->keys, key, sizeof(key));
    if (number == recording->evidence->courses.count)
        VEC_PUSH(&recording->evidence->courses, {.of = xstrdup(course.of),
                                                 .path = copy_of(course.path),
                                                 .pid = course.pid,
                                                 .device = course.device});
    struct course *known = &recording->evidence->courses.items[number];
    size_t count = known->points.count;
    if (count == 0 || known->points.items[count - 1].at_usec.value != recording->at_usec)
        course_add(known, recording->at_usec, value);
}

static void read_descriptors(struct recording *recording, const struct target *target)
{
    static const char descriptors[] = COURSE_DESCRIPTORS, file_bytes[] = COURSE_FILE;
    AUTO(gathering_free) struct gathering now = {.target = target, .end = AT_START};
    const char *problem;
    const struct descriptor_list *files = gathering_descriptors(&now, &problem);
    string_replace(&recording->evidence->problem, problem);
    VEC_FOREACH (process, &now.processes)
        record(recording,
               (struct course_key){.of = descriptors,
                                   .pid = figure_of_pid(process->pid),
                                   .first = process->host_pid,
                                   .second = process->stat.start_ticks},
               process->open_files);
    VEC_FOREACH (file, files)
        if (file->has_stat && S_ISREG(file->mode) && (file->access == 'w' || file->access == 'u'))
            record(recording,
                   (struct course_key){file_bytes, file->name, figure_of_pid(file->process->pid),
                                       figure_of(file->device), file->device, file->inode},
                   figure_of(file->allocated_bytes));
}

static void read_mounts(struct recording *recording, const struct target *target,
                        const struct string_list *points)
{
    static const char space[] = COURSE_SPACE, inodes[] = COURSE_INODES;
    struct error err;
    AUTO(mount_usage_list_free) struct mount_usage_list mounts = {0};
    if (points->count > 0 && target_measure_mounts(target, points, &mounts, &err) < 0)
        string_replace(&recording->evidence->problem, err.message);
    VEC_FOREACH (usage, &mounts) {
        if (usage->problem == -ETIME && !recording->evidence->problem)
            recording->evidence->problem = xasprintf("%s does not answer", usage->mount->point);
        if (usage->problem || usage->is_read_only)
            continue;
        struct course_key course = {.of = space,
                                    .path = usage->mount->point,
                                    .device = figure_of(usage->mount->device),
                                    .first = usage->mount->device};
        record(recording, course, usage->used_bytes);
        course.of = inodes;
        record(recording, course, usage->inodes_used);
    }
}

bool mount_type_is_watched(const char *type)
{
    return text_list_has("overlay tmpfs ext2 ext3 ext4 xfs btrfs zfs f2fs bcachefs", " ", type);
}

static void list_local_mounts(struct recording *recording, const struct target *target,
                              struct string_list *points)
{
    struct error err;
    AUTO(mount_table_free) struct mount_table table = {0};
    if (target_read_mounts(target, &table, &err) < 0)
        string_replace(&recording->evidence->problem, err.message);
    VEC_FOREACH (mount, &table)
        if (mount_type_is_watched(mount->type))
            string_list_add(points, mount->point);
}

static void keep_those_that_rose(struct file_courses_evidence *evidence)
{
    size_t kept = 0;
    VEC_FOREACH (course, &evidence->courses) {
        if (course_rise(course) > 0)
            evidence->courses.items[kept++] = *course;
        else
            fields_free(course_fields(), course);
    }
    evidence->courses.count = kept;
}

static void gather(struct gathering *gathering, void *into)
{
    struct recording recording = {.evidence = into, .at_usec = monotonic_usec()};
    AUTO(string_list_free) struct string_list points = {0};
    list_local_mounts(&recording, gathering->target, &points);
    uint64_t interval =
        (MAX(gathering->deadline_usec, recording.at_usec) - recording.at_usec) / (READINGS - 1);
    uint64_t readings = 0;
    while (!recording.evidence->problem) {
        recording.at_usec = monotonic_usec();
        read_descriptors(&recording, gathering->target);
        read_mounts(&recording, gathering->target, &points);
        uint64_t now = monotonic_usec(), took = now - recording.at_usec;
        /* Counting a great many descriptors must not outlast the window, nor fill it. */
        uint64_t rest = MAX(interval, 2 * took) - took;
        if (++readings == READINGS || now + 2 * took > gathering->deadline_usec ||
            !gathering_pause(gathering, rest))
            break;
    }
    recording.evidence->readings = figure_of(readings);
    keep_those_that_rose(recording.evidence);
    intern_free(&recording.keys);
}

DEFINE_EVIDENCE(file_courses, .gather = gather, .is_mid_window = true, .is_for_one_container = true,
                .is_inside_sandbox = true);
