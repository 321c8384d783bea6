#include "collect/files/program.h"

#include <gelf.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/error.h"
#include "base/text.h"
#include "kernel/inroot.h"

#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum {
    HEAD_BYTES = 256,      /* what the kernel reads of a file to find its format */
    INTERPRETER_DEPTH = 5, /* and how many #! lines it follows */
    PROGRAM_HEADERS_MAX = 1024,
};

#if defined(__x86_64__)
static const unsigned native_machines[] = {EM_X86_64, EM_386};
#elif defined(__aarch64__)
static const unsigned native_machines[] = {EM_AARCH64, EM_AARCH64};
#else
static const unsigned native_machines[] = {EM_NONE, EM_NONE};
#endif

static const char *machine_name(unsigned machine)
{
    static const struct {
        unsigned machine;
        const char *name;
    } names[] = {{EM_X86_64, "x86-64 (amd64)"},
                 {EM_386, "32-bit x86"},
                 {EM_AARCH64, "arm64 (aarch64)"},
                 {EM_ARM, "32-bit Arm"},
                 {EM_RISCV, "RISC-V"},
                 {EM_PPC64, "ppc64"},
                 {EM_S390, "s390x"},
                 {EM_MIPS, "MIPS"}};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (names[i].machine == machine)
            return names[i].name;
    return "another architecture";
}

#define BLAME(fault, file, ...)                                                                    \
    (buffer_add_text(&(fault)->path, file), buffer_printf(&(fault)->sentence, __VA_ARGS__), 0)

static bool is_absent(int result)
{
    return result == -ENOENT || result == -ENOTDIR;
}

static char *from_directory(const struct launch *launch, const char *path)
{
    const char *directory = launch->directory ?: "/";
    return *path == '/' ? xstrdup(path)
                        : xasprintf("%s%s%s", directory, text_ends_with(directory, "/") ? "" : "/",
                                    text_after(path, "./") ?: path);
}

static int status_of(const struct launch *launch, const char *path, int flags, struct stat *status)
{
    AUTO_CLOSE int fd = inroot_locate(launch->root_fd, path, flags);
    return fd < 0 ? fd : fstat(fd, status) < 0 ? negative_errno() : 0;
}

/* The first executable file of that name, or else the first file. The caller frees it. */
static char *search(const struct launch *launch, const char *name)
{
    if (strchr(name, '/'))
        return from_directory(launch, name);
    AUTO_FREE char *directories = xstrdup(launch->search_path ?: USUAL_PATH);
    AUTO_FREE char *first = NULL;
    for (char *cursor = directories, *directory; (directory = strsep(&cursor, ":"));) {
        AUTO_FREE char *relative = xasprintf("%s/%s", *directory ? directory : ".", name);
        AUTO_FREE char *path = from_directory(launch, relative);
        struct stat status = {0};
        if (status_of(launch, path, 0, &status) < 0 || !S_ISREG(status.st_mode))
            continue;
        if (status.st_mode & 0111)
            return TAKE_POINTER(path);
        first = first ?: TAKE_POINTER(path);
    }
    return TAKE_POINTER(first);
}

static int inspect_elf(const struct launch *launch, int fd, const char *path,
                       struct program_fault *fault)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    GElf_Ehdr header = {0};
    GElf_Phdr segment;
    char loader[PATH_MAX] = "";
    bool is_whole = gelf_getehdr(elf, &header);
    for (int i = 0; is_whole && i < MIN(header.e_phnum, PROGRAM_HEADERS_MAX); i++)
        if ((is_whole = gelf_getphdr(elf, i, &segment)) && segment.p_type == PT_INTERP)
            is_whole = pread(fd, loader, MIN(segment.p_filesz, sizeof(loader) - 1),
                             (off_t)segment.p_offset) > 0;
    elf_end(elf);
    bool is_foreign = header.e_machine && native_machines[0] != EM_NONE &&
                      header.e_machine != native_machines[0] &&
                      header.e_machine != native_machines[1];
    if (launch->had_format_error && is_foreign)
        return BLAME(fault, path, "%s is built for %s, and this host is %s", path,
                     machine_name(header.e_machine), machine_name(native_machines[0]));
    if (launch->had_format_error &&
        (!is_whole || (header.e_type != ET_EXEC && header.e_type != ET_DYN)))
        return BLAME(fault, path, "%s is an ELF file that is cut short, or is not a program", path);
    if (!*loader || !is_absent(status_of(launch, loader, 0, &(struct stat){0})))
        return 0;
    fault->is_missing = true;
    return BLAME(
        fault, path,
        "%s needs the dynamic loader %s, which is not in the image; link it statically, or "
        "use an image that has %s",
        path, loader, strstr(loader, "musl") ? "musl" : "glibc");
}

static int inspect(const struct launch *launch, const char *path, int depth,
                   struct program_fault *fault);

static int inspect_script(const struct launch *launch, char *head, const char *path, int depth,
                          struct program_fault *fault)
{
    char *words = head + strlen("#!");
    words[strcspn(words, "\n")] = '\0';
    bool has_crlf = text_ends_with(words, "\r");
    words += strspn(words, " \t");
    const char *interpreter = strsep(&words, " \t");
    const char *argument = words ? words + strspn(words, " \t") : "";
    AUTO_FREE char *located = from_directory(launch, interpreter);
    bool is_there = !is_absent(status_of(launch, located, 0, &(struct stat){0}));
    bool is_searched = is_there && text_equal(basename(located), "env") && *argument &&
                       *argument != '-' && !strpbrk(argument, " =");
    AUTO_FREE char *found = is_searched ? search(launch, argument) : NULL;
    if (is_there && (!is_searched || found))
        return depth < INTERPRETER_DEPTH ? inspect(launch, found ?: located, depth + 1, fault) : 0;
    if (has_crlf && (is_searched || !words))
        return BLAME(fault, path,
                     "%s has Windows line endings (CRLF), so its #! line names an interpreter that "
                     "ends in a carriage return; save it with LF",
                     path);
    fault->is_missing = true;
    return BLAME(fault, path, "%s names the interpreter %s after #!, which is not in %s", path,
                 is_searched ? argument : interpreter, is_searched ? "its PATH" : "the image");
}

static const char *describe_format(const char *head, ssize_t length)
{
    if (length == 0)
        return "is empty";
    if (text_after(head, "\xef\xbb\xbf#!"))
        return "has a byte-order mark before its #! line; save it as UTF-8 without one";
    if (text_after(head, "MZ"))
        return "is built for Windows";
    if (text_after(head, "\xcf\xfa\xed\xfe") || text_after(head, "\xca\xfe\xba\xbe"))
        return "is built for macOS";
    return "is not a Linux program, and does not start with a #! line";
}

static int inspect(const struct launch *launch, const char *path, int depth,
                   struct program_fault *fault)
{
    struct stat status = {0};
    int result = status_of(launch, path, 0, &status);
    fault->is_missing = is_absent(result);
    if (fault->is_missing)
        return BLAME(fault, path, "%s %s", path,
                     status_of(launch, path, O_NOFOLLOW, &status) == 0
                         ? "is a link to a file that does not exist"
                         : "does not exist in the container");
    if (result < 0)
        return result;
    if (!S_ISREG(status.st_mode))
        return BLAME(fault, path, "%s is %s", path,
                     S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
    if (!(status.st_mode & 0111))
        return BLAME(fault, path, "%s is not executable: its mode is %04o, with no execute bit",
                     path, status.st_mode & 07777);
    char head[HEAD_BYTES + 1] = "";
    AUTO_CLOSE int fd = inroot_open_regular(launch->root_fd, path);
    ssize_t length = fd < 0 ? 0 : read(fd, head, HEAD_BYTES);
    if (fd < 0 || length < 0)
        return fd < 0 ? fd : negative_errno();
    if (text_after(head, ELFMAG))
        return inspect_elf(launch, fd, path, fault);
    if (text_after(head, "#!"))
        return inspect_script(launch, head, path, depth, fault);
    return launch->had_format_error
               ? BLAME(fault, path, "%s %s", path, describe_format(head, length))
               : 0;
}

int program_find_fault(const struct launch *launch, const char *program,
                       struct program_fault *fault)
{
    AUTO_FREE char *path = search(launch, program);
    if (path)
        return inspect(launch, path, 0, fault);
    fault->is_missing = true;
    return BLAME(fault, "", "'%s' is in no directory of its PATH, %s", program,
                 launch->search_path ?: USUAL_PATH);
}

void program_fault_free(struct program_fault *fault)
{
    buffer_free(&fault->sentence);
    buffer_free(&fault->path);
    fault->is_missing = false;
}
