#include "store/recording.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "kernel/inroot.h"

#define FILE_MAX_BYTES (256 * MIB)

const char *recording_chosen_path(const char *given)
{
    const char *named = getenv("CGDBG_RECORDING");
    return given ?: named && *named ? named : NULL;
}

char *recording_samples_name(uint64_t sequence, uint64_t time_usec)
{
    return xasprintf("samples-%08" PRIu64 "-%" PRIu64 ".zst", sequence, time_usec / USEC_PER_SEC);
}

static char *make_plain(char *text)
{
    for (char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr(".-", *at))
            *at = '_';
    return text;
}

enum {
    NAME_KEPT = 150,
    ID_KEPT = 64,
};

char *recording_death_name(uint64_t time_usec, const char *name, const char *id)
{
    return make_plain(xasprintf("death-%" PRIu64 "-%.*s-%.*s.json", time_usec, NAME_KEPT, name,
                                ID_KEPT, text_equal(id, name) ? "" : id ?: ""));
}

bool recording_death_may_be_of(const struct recording_file *death, const char *clue)
{
    AUTO_FREE char *plain = make_plain(xstrdup(clue ?: ""));
    return strstr(death->name, plain) || strlen(death->name) > NAME_KEPT;
}

bool recording_death_may_be_named(const struct recording_file *death, const char *name)
{
    AUTO_FREE char *plain = make_plain(xasprintf("-%.*s-", NAME_KEPT, name ?: ""));
    const char *time = death->name + strlen("death-");
    return text_after(time + strspn(time, "0123456789"), plain);
}

static bool take_number(const char **cursor, uint64_t *number, char end)
{
    return isdigit((unsigned char)**cursor) && scan_u64(cursor, number) == 0 &&
           *number < UINT64_C(1) << 53 && *(*cursor)++ == end;
}

static void add_file(struct recording *recording, const char *name)
{
    const char *samples = text_after(name, "samples-"), *death = text_after(name, "death-");
    uint64_t sequence, time;
    if (samples && take_number(&samples, &sequence, '-') && take_number(&samples, &time, '.') &&
        text_equal(samples, "zst") && time < UINT64_C(1) << 33)
        VEC_PUSH(&recording->samples, {xstrdup(name), sequence, time * USEC_PER_SEC, 0});
    else if (death && take_number(&death, &time, '-') && text_ends_with(death, ".json"))
        VEC_PUSH(&recording->deaths, {xstrdup(name), 0, time, 0});
    else
        recording->has_other_files |= !text_equal(name, RECORDING_LOCK_NAME);
}

static int compare_files(const void *left, const void *right)
{
    const struct recording_file *a = left, *b = right;
    return COMPARE(a->sequence, b->sequence) ?: COMPARE(a->time_usec, b->time_usec);
}

int recording_open(const struct host *host, const char *given_path, struct recording *recording,
                   struct error *err)
{
    const char *path = recording_chosen_path(given_path);
    *recording = (struct recording){
        .path = xstrdup(path ?: RECORDING_DEFAULT_PATH),
        .fd = path ? file_open(AT_FDCWD, path, O_PATH | O_DIRECTORY)
                   : inroot_locate(host->root_fd, RECORDING_DEFAULT_PATH, O_DIRECTORY),
    };
    if (recording->fd == -ENOENT) {
        error_record(err, STATUS_CANNOT_MEASURE, 0,
                     "there is no recording in %s; start `cgdbg record`, or name the directory "
                     "with --dir",
                     recording->path);
        return -ENOENT;
    }
    AUTO_CLOSEDIR DIR *directory = NULL;
    int result = recording->fd < 0 ? recording->fd : directory_open(recording->fd, ".", &directory);
    if (result < 0)
        return error_system(err, result, "cannot read the recording in %s", recording->path);
    for (const struct dirent *entry; (entry = directory_next(directory));)
        add_file(recording, entry->d_name);
    if (errno)
        return error_system(err, errno, "cannot list the recording in %s", recording->path);
    VEC_SORT(&recording->samples, compare_files);
    VEC_SORT(&recording->deaths, compare_files);
    return 0;
}

static void free_files(struct recording_files *files)
{
    VEC_FOREACH (file, files)
        free(file->name);
    VEC_FREE(files);
}

void recording_close(struct recording *recording)
{
    if (recording->path)
        close_fd(&recording->fd);
    free(recording->path);
    free_files(&recording->samples);
    free_files(&recording->deaths);
    *recording = (struct recording){0};
}

int recording_read_file(const struct recording *recording, const char *name,
                        struct buffer *contents, struct error *err)
{
    int result = inroot_read(recording->fd, name, FILE_MAX_BYTES, contents);
    return result < 0 ? error_system(err, result, "cannot read %s/%s", recording->path, name) : 0;
}
