#include "trace/own_frame.h"

#include <fnmatch.h>

#include "base/text.h"

#define PATTERNS(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool matches_any(const char *text, const char *const *patterns)
{
    for (; text && *patterns; patterns++)
        if (fnmatch(*patterns, text, 0) == 0)
            return true;
    return false;
}

/* A static program has libc in itself, where only the names tell. */
static bool is_native_library(const struct frame *frame)
{
    return matches_any(frame->binary,
                       PATTERNS("*/libc.so*", "*/libc-[0-9]*", "*/libm.so*", "*/libm-[0-9]*",
                                "*/libpthread*", "*/ld-*.so*", "*/libstdc++*", "*/libgcc_s*",
                                "*/libjemalloc*", "*/libtcmalloc*", "*vdso*")) ||
           matches_any(frame->function,
                       PATTERNS("_*", "std::*", "core::*", "alloc::*", "<std::*", "<core::*",
                                "<alloc::*", "operator new*", "pthread_*", "futex_*")) ||
           text_list_has("malloc calloc realloc free sysmalloc memset memcpy memmove strlen strdup "
                         "mmap mmap64 clock_gettime read write open open64 syscall start_thread "
                         "clone clone3 flock fcntl fcntl64 lockf fsync fdatasync",
                         " ", frame->function);
}

static bool is_go_library(const struct frame *frame)
{
    char package[32] = "";
    memcpy(package, frame->function, MIN(strcspn(frame->function, "./"), sizeof(package) - 1));
    return !strchr(frame->function, '.') ||
           text_list_has("bufio bytes compress container context crypto database encoding errors "
                         "fmt hash internal io log maps math net os reflect regexp runtime slices "
                         "sort strconv strings sync syscall time unicode vendor",
                         " ", package);
}

bool frame_is_library(const struct frame *frame)
{
    if (text_equal(frame->language, "go"))
        return is_go_library(frame);
    if (text_equal(frame->language, "java"))
        return matches_any(frame->function, PATTERNS("java.*", "javax.*", "jdk.*", "sun.*"));
    if (text_equal(frame->language, "node"))
        return !frame->file || text_after(frame->file, "node:");
    if (text_equal(frame->language, "python"))
        return matches_any(frame->file, PATTERNS("<frozen *", "*/lib*/python3.*")) &&
               !strstr(frame->file, "-packages/");
    return is_native_library(frame);
}

static int interest_in(const struct frame *frame)
{
    if (frame->is_unnamed)
        return frame_is_library(frame) ? 0 : 2;
    /* In a program of another language, the native frames are its interpreter's. */
    bool is_native = text_equal(frame->language, "native");
    if (frame_is_library(frame))
        return is_native ? 1 : 3;
    return is_native ? 2 : 4;
}

const struct frame *stack_own_frame(const struct stack *stack)
{
    const struct frame *best = NULL;
    for (size_t i = 0; stack && i < stack->depth; i++)
        if (!best || interest_in(&stack->frames[i]) > interest_in(best))
            best = &stack->frames[i];
    return best;
}
