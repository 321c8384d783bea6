/* What the unwinder's sandbox reads of a native program, and what it sends back. */
#include <sys/mman.h>

#include "base/file.h"
#include "fuzz.h"
#include "unwind/native/native.h"
#include "unwind/spaces.h"
#include "unwind/unwinder.h"

/* The input is the program's file, its debug file, its memory from address 0, and its stack. */
static int open_input(void *context, const struct file_request *request)
{
    static const char maps[] = "00000000-00010000 r-xp 00000000 00:01 1 /program\n"
                               "00010000-00020000 rwxp 00000000 00:00 0 \n";
    const struct buffer *input = context;
    int fd = memfd_create("input", MFD_CLOEXEC);
    if (request->kind == FILE_MAPS)
        file_write_all(fd, maps, strlen(maps));
    else
        file_write_all(fd, input->data, input->length);
    if (request->kind == FILE_MEMORY)
        REQUIRE(ftruncate(fd, 0x20000) == 0);
    lseek(fd, 0, SEEK_SET);
    return fd;
}

FUZZ_TARGET(native)
{
    const struct file_source files = {open_input, input};
    AUTO(spaces_close) struct spaces all = {.files = &files};
    struct space *space = spaces_enter(&all, &(struct image_id){0}, 1);
    AUTO_FREE char *stack = copy_exactly(input->data, input->length);
    for (uint64_t pc = 0x100; pc < 0x600; pc += 0x1d) {
        const struct snapshot sample = {
            .is_sample = true, .stack = stack, .stack_size = input->length};
        AUTO(walk_free) struct walk walk = {.space = space, .snapshot = &sample};
        walk_return_to(&walk, pc, input->length / 16 * 8);
        walk_set(&walk, REGISTER_FP, input->length / 16 * 8 + 32);
        walk_run(&walk);
        REQUIRE(walk.count <= FRAMES_MAX);
        VEC_FOREACH (walked, &walk)
            REQUIRE(strlen(walked->frame.function) <= FRAME_TEXT_MAX);
    }
}

FUZZ_TARGET(stacks)
{
    AUTO(unwinder_close) struct unwinder unwinder = {0};
    AUTO(unwind_result_free) struct unwind_result result = {0};
    if (unwinder_take_reply(&unwinder, input, &result) < 0)
        return;
    VEC_FOREACH (unwound, &result) {
        REQUIRE(unwound->stack->depth <= FRAMES_MAX);
        for (size_t i = 0; i < unwound->stack->depth; i++)
            REQUIRE(strlen(unwound->stack->frames[i].function) <= FRAME_TEXT_MAX);
    }
}
