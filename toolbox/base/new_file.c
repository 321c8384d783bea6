#include "base/new_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"

static char *temporary_name(void)
{
    return xasprintf(".cgdbg-%d-%" PRIx64 ".tmp", getpid(), realtime_usec());
}

/* A file with no name leaves nothing behind even after SIGKILL, but not every filesystem has it. */
static int create(struct new_file *file)
{
    int fd = openat(file->folder_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (fd >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return fd < 0 ? negative_errno() : fd;
    file->temporary_name = temporary_name();
    fd = openat(file->folder_fd, file->temporary_name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC,
                0600);
    return fd < 0 ? negative_errno() : fd;
}

int new_file_open(const char *path, mode_t mode, struct new_file *file, struct error *err)
{
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *folder = slash ? xstrndup(path, (size_t)(slash - path) + 1) : xstrdup(".");
    AUTO_CLOSE int folder_fd = file_open(AT_FDCWD, folder, O_PATH | O_DIRECTORY);
    *file = (struct new_file){0};
    if (folder_fd < 0)
        return error_system(err, folder_fd, "cannot write %s", path);
    return new_file_open_at(folder_fd, slash ? slash + 1 : path, path, mode, file, err);
}

int new_file_open_at(int folder_fd, const char *name, const char *path, mode_t mode,
                     struct new_file *file, struct error *err)
{
    *file = (struct new_file){
        .folder_fd = file_open(folder_fd, ".", O_PATH | O_DIRECTORY),
        .path = xstrdup(path),
        .name = xstrdup(name),
    };
    if (file->folder_fd < 0)
        return error_system(err, file->folder_fd, "cannot write %s", path);
    /* Renaming over /dev/null, say, would replace the device. */
    struct stat old;
    if (!*file->name || (fstatat(file->folder_fd, file->name, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
                         !S_ISREG(old.st_mode)))
        return error_set(err, STATUS_USAGE, "%s is not a regular file; name one", path);

    int fd = create(file);
    if (fd < 0)
        return error_system(err, fd, "cannot write %s", path);
    if (fchmod(fd, mode) < 0 || !(file->stream = fdopen(fd, "w"))) {
        int result = negative_errno();
        close(fd);
        return error_system(err, result, "cannot write %s", path);
    }
    return 0;
}

static int give_name(struct new_file *file, bool replace)
{
    int folder = file->folder_fd;
    if (!file->temporary_name) {
        file->temporary_name = temporary_name();
        struct short_text self = short_text_of("/proc/self/fd/%d", fileno(file->stream));
        if (linkat(AT_FDCWD, self.text, folder, file->temporary_name, AT_SYMLINK_FOLLOW) < 0)
            return negative_errno();
    }
    if (renameat2(folder, file->temporary_name, folder, file->name,
                  replace ? 0 : RENAME_NOREPLACE) == 0)
        return 0;
    /* NFS has no RENAME_NOREPLACE, but a link is as exclusive. */
    if (errno == EINVAL && linkat(folder, file->temporary_name, folder, file->name, 0) == 0)
        return 0;
    return negative_errno();
}

int new_file_commit(struct new_file *file, bool replace, struct error *err)
{
    int result = fflush(file->stream) != 0 || ferror(file->stream) ||
                         (!file->skips_sync && fsync(fileno(file->stream)) < 0)
                     ? negative_errno()
                     : give_name(file, replace);
    return result < 0 ? error_system(err, result, "cannot write %s", file->path) : 0;
}

void new_file_discard(struct new_file *file)
{
    if (!file->path)
        return;
    if (file->stream)
        (void)fclose(file->stream);
    if (file->temporary_name)
        unlinkat(file->folder_fd, file->temporary_name, 0);
    close_fd(&file->folder_fd);
    free(file->path);
    free(file->name);
    free(file->temporary_name);
    *file = (struct new_file){0};
}
