#include "shell/view/busybox.h"

#include <gelf.h>

#include "base/file.h"
#include "base/text.h"

#define PROGRAM_MAX (32 * MIB)
#define WHAT_TO_INSTALL                                                                            \
    "install the package busybox-static, or name a static busybox in CGDBG_BUSYBOX"

/* Where Debian, Fedora and Alpine put it. PATH is not searched, since we are root. */
static const char *const usual_paths[] = {
    "/usr/bin/busybox", "/bin/busybox", "/usr/sbin/busybox", "/bin/busybox.static", NULL,
};

/* One that needs a loader would look for it, and for libc, among the container's files. */
static bool is_static_program(int fd)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    size_t count = 0;
    bool is_static = elf && elf_getphdrnum(elf, &count) == 0 && count > 0;
    GElf_Phdr header;
    for (size_t i = 0; is_static && i < count; i++)
        is_static = gelf_getphdr(elf, (int)i, &header) && header.p_type != PT_INTERP;
    elf_end(elf);
    return is_static;
}

static int open_busybox(struct error *err)
{
    const char *chosen = secure_getenv("CGDBG_BUSYBOX");
    const char *const only[] = {chosen, NULL};
    const char *unusable = NULL;
    for (const char *const *path = chosen && *chosen ? only : usual_paths; *path; path++) {
        AUTO_CLOSE int fd = file_open(AT_FDCWD, *path, O_RDONLY | O_NONBLOCK);
        if (fd >= 0 && is_static_program(fd))
            return take_fd(&fd);
        if (fd >= 0)
            unusable = *path;
        else if (fd != -ENOENT)
            return error_system(err, fd, "cannot open %s", *path);
    }
    if (unusable)
        return error_set(err, STATUS_CANNOT_MEASURE,
                         "%s is not a statically linked program; " WHAT_TO_INSTALL, unusable);
    return error_set(err, STATUS_CANNOT_MEASURE, "there is no %s; " WHAT_TO_INSTALL,
                     chosen && *chosen ? chosen : "busybox on this machine");
}

int busybox_check(struct error *err)
{
    AUTO_CLOSE int fd = open_busybox(err);
    return MIN(fd, 0);
}

/*
 * awk, vi and watch run commands through libc's system(), which has /bin/sh built in. In the view
 * that is the container's file, which cannot run, and `print | "sort"` would print nothing.
 */
static void redirect_shell(struct buffer *program)
{
    static const char usual[sizeof(BUSYBOX_SHELL)] = "/bin/sh";
    char *end = program->data + program->length;
    for (char *at = program->data; (at = memmem(at, (size_t)(end - at), usual, sizeof(usual)));)
        memcpy(at, BUSYBOX_SHELL, sizeof(usual));
}

int busybox_load(struct buffer *program, struct error *err)
{
    AUTO_CLOSE int fd = open_busybox(err);
    if (fd < 0)
        return fd;
    int result = file_read_fd(fd, PROGRAM_MAX, program);
    if (result < 0)
        return error_system(err, result, "cannot read busybox");
    redirect_shell(program);
    return 0;
}
