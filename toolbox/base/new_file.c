#include "base/new_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"

/* Held while a temporary name is given or taken away, for new_file_abandon(). */
static pthread_mutex_t naming = PTHREAD_MUTEX_INITIALIZER;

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
    pthread_mutex_lock(&naming);
    file->temporary_name = temporary_name();
    fd = file_open(file->folder_fd, file->temporary_name, O_CREAT | O_EXCL | O_WRONLY);
    pthread_mutex_unlock(&naming);
    return fd;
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
        struct short_text self = short_text_of("/proc/self/fd/%d", fileno(file->stream));
        /* Only replacing a file takes a temporary name, which SIGKILL could leave behind. */
        if (linkat(AT_FDCWD, self.text, folder, file->name, AT_SYMLINK_FOLLOW) == 0)
            return 0;
        if (errno != EEXIST || !replace)
            return negative_errno();
        file->temporary_name = temporary_name();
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
    if (fflush(file->stream) != 0 || ferror(file->stream) ||
        (!file->skips_sync && fsync(fileno(file->stream)) < 0))
        return error_system(err, negative_errno(), "cannot write %s", file->path);
    pthread_mutex_lock(&naming);
    int result = give_name(file, replace);
    pthread_mutex_unlock(&naming);
    return result < 0 ? error_system(err, result, "cannot write %s", file->path) : 0;
}

static void remove_temporary_name(struct new_file *file)
{
    if (file->temporary_name)
        unlinkat(file->folder_fd, file->temporary_name, 0);
    free(TAKE_POINTER(file->temporary_name));
}

void new_file_abandon(struct new_file *file)
{
    pthread_mutex_lock(&naming);
    remove_temporary_name(file);
}

void new_file_discard(struct new_file *file)
{
    if (!file->path)
        return;
    if (file->stream)
        (void)fclose(file->stream);
    pthread_mutex_lock(&naming);
    remove_temporary_name(file);
    pthread_mutex_unlock(&naming);
    close_fd(&file->folder_fd);
    free(file->path);
    free(file->name);
    *file = (struct new_file){0};
}
