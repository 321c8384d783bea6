#include "unit.h"

#include <dwarf.h>
#include <elf.h>
#include <execinfo.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/reply.h"
#include "base/text.h"
#include "unwind/native/call_frames.h"
#include "unwind/resting.h"
#include "unwind/spaces.h"
#include "unwind/unwinder.h"

struct small_elf {
    Elf64_Ehdr header;
    Elf64_Phdr code;
    Elf64_Shdr sections[3];
    Elf64_Sym symbols[2];
    char names[8];
};

static const struct small_elf small_elf = {
    .header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
               .e_version = EV_CURRENT,
               .e_phoff = offsetof(struct small_elf, code),
               .e_shoff = offsetof(struct small_elf, sections),
               .e_phentsize = sizeof(Elf64_Phdr),
               .e_phnum = 1,
               .e_shentsize = sizeof(Elf64_Shdr),
               .e_shnum = 3},
    .code = {PT_LOAD, PF_X, .p_offset = 0x1000, .p_vaddr = 0x401000, .p_filesz = 0x100},
    .sections = {{0},
                 {.sh_type = SHT_DYNSYM,
                  .sh_offset = offsetof(struct small_elf, symbols),
                  .sh_size = 2 * sizeof(Elf64_Sym),
                  .sh_link = 2},
                 {.sh_type = SHT_STRTAB,
                  .sh_offset = offsetof(struct small_elf, names),
                  .sh_size = 8}},
    .symbols = {{0}, {1, STT_FUNC, 0, 1, 0x401010, 0x10}},
    .names = "\0answer",
};

UNIT_TEST(unwind_finds_a_symbol_of_an_elf_file_and_survives_damage)
{
    uint64_t seed = 9;
    for (int round = 0; round < 5000; round++) {
        struct small_elf elf = small_elf;
        for (int left = round % 4 + (round > 0); left > 0; left--)
            ((unsigned char *)&elf)[random_below(&seed, sizeof(elf))] = random_next(&seed);
        struct module *module = module_from_bytes("/lib/small.so (deleted)", &elf, sizeof(elf));
        struct address_range range;
        bool is_found = module_find_symbol(module, "answer", &range);
        assert_true(round > 0 || (is_found && range.start == 0x401010 && range.size == 0x10));
        assert_string_equal(module->name, "small.so");
        char bytes[16];
        module_read(module, 0x401000, bytes, sizeof(bytes));
        call_frame_at(module, 0x401010);
        module_close(module);
    }
}

static int open_own_file(void *context, const struct file_request *request)
{
    (void)context;
    const char *path = request->kind == FILE_MEMORY   ? "/proc/self/mem"
                       : request->kind == FILE_MAPS   ? "/proc/self/maps"
                       : request->kind == FILE_MAPPED ? request->path
                                                      : "/nowhere";
    return file_open(AT_FDCWD, path, O_RDONLY);
}

static const struct file_source own_files = {.open = open_own_file};

static struct registers registers_of(const ucontext_t *context)
{
    struct registers registers = {.known = REGISTER_BIT(REGISTER_PC) | REGISTER_BIT(REGISTER_SP) |
                                           REGISTER_BIT(REGISTER_FP)};
#if UNWIND_X86
    registers.at[REGISTER_PC] = context->uc_mcontext.gregs[REG_RIP];
    registers.at[REGISTER_SP] = context->uc_mcontext.gregs[REG_RSP];
    registers.at[REGISTER_FP] = context->uc_mcontext.gregs[REG_RBP];
#else
    registers.at[REGISTER_PC] = context->uc_mcontext.pc;
    registers.at[REGISTER_SP] = context->uc_mcontext.sp;
    registers.at[REGISTER_FP] = context->uc_mcontext.regs[REGISTER_FP];
#endif
    return registers;
}

/* The expected return addresses come from libgcc's unwinder. ASan's backtrace() adds a frame. */
UNIT_TEST(unwind_agrees_with_backtrace_on_this_program)
{
    void *expected[64];
    int depth = backtrace(expected, ARRAY_LENGTH(expected));
    ucontext_t context;
    getcontext(&context);
    AUTO(spaces_close) struct spaces all = {.files = &own_files};
    const struct snapshot thread = {.registers = registers_of(&context)};
    AUTO(walk_free)
    struct walk walk = {.space = spaces_enter(&all, &(struct image_id){0}, getpid()),
                        .snapshot = &thread,
                        .registers = thread.registers};
    walk_run(&walk);
    assert_false(walk.is_cut);
    assert_in_range(walk.count, 4, depth);
    assert_string_equal(walk.items[0].frame.function, __func__);
    for (size_t i = 1; i < walk.count; i++)
        assert_int_equal(walk.items[walk.count - i].pc, (uintptr_t)expected[(size_t)depth - i]);
}

/* The CFA of a PLT entry, which has pushed a word once it is 11 bytes in. */
UNIT_TEST(unwind_evaluates_expressions_and_refuses_broken_ones)
{
    const Dwarf_Op plt[] = {{.atom = DW_OP_bregx, .number = REGISTER_SP, .number2 = 8},
                            {.atom = DW_OP_bregx, .number = REGISTER_PC},
                            {.atom = DW_OP_lit15},
                            {.atom = DW_OP_and},
                            {.atom = DW_OP_lit11},
                            {.atom = DW_OP_ge},
                            {.atom = DW_OP_lit3},
                            {.atom = DW_OP_shl},
                            {.atom = DW_OP_plus}};
    const struct snapshot empty = {.is_sample = true};
    struct walk walk = {.snapshot = &empty};
    uint64_t cfa, seed = 4;
    for (uint64_t pc = 0x1000; pc < 0x1010; pc++) {
        walk_return_to(&walk, pc, 0x7000);
        assert_true(
            expression_evaluate((struct expression){plt, ARRAY_LENGTH(plt)}, &walk, NULL, &cfa));
        assert_int_equal(cfa, pc < 0x100b ? 0x7008 : 0x7010);
    }
    assert_false(expression_evaluate((struct expression){plt + 3, 1}, &walk, NULL, &cfa));
    walk.registers.known = REGISTER_BIT(REGISTER_PC);
    assert_false(expression_evaluate((struct expression){plt, 1}, &walk, NULL, &cfa));
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        Dwarf_Op operations[40];
        for (size_t i = 0; i < ARRAY_LENGTH(operations); i++)
            operations[i] =
                round % 2 ? plt[random_below(&seed, ARRAY_LENGTH(plt))]
                          : (Dwarf_Op){.atom = random_next(&seed), .number = random_next(&seed)};
        expression_evaluate((struct expression){operations, random_below(&seed, 40)}, &walk, &cfa,
                            &cfa);
    }
}

UNIT_TEST(unwind_reads_a_sample_only_where_it_was_copied)
{
    static const uint64_t words[1536] = {[511] = 7, [1024] = 9};
    const struct snapshot sample = {.is_sample = true,
                                    .stack_start = 0x10000,
                                    .stack = (const char *)words,
                                    .stack_size = sizeof(words),
                                    .missing_pages = 2};
    const struct walk walk = {.snapshot = &sample};
    uint64_t word;
    assert_true(walk_read(&walk, 0x10ff8, &word) && word == 7);
    assert_true(walk_read(&walk, 0x12000, &word) && word == 9);
    const uint64_t outside[] = {0xfff8, 0xffff, 0x10ff9, 0x11000, 0x11fff, 0x12ff9, UINT64_MAX};
    for (size_t i = 0; i < ARRAY_LENGTH(outside); i++)
        assert_false(walk_read(&walk, outside[i], &word));
}

UNIT_TEST(unwind_takes_a_reply_and_refuses_a_damaged_one)
{
    AUTO_BUFFER struct buffer good = {0};
    REPLY_ADD(&good, &(struct reply_head){.problem = 3});
    REPLY_ADD(&good, &(struct runtime_report){.language = "go"});
    REPLY_ADD(&good, (&(struct wire_frame){.function = 1, .language = 2, .line = 12}));
    REPLY_ADD(&good, &(struct wire_stack){.depth = 1});
    REPLY_ADD(&good, &(struct wire_entry){.task_id = 5});
    reply_add_text(&good, "main");
    reply_add_text(&good, "go");
    reply_add_text(&good, "a problem");
    AUTO(unwinder_close) struct unwinder unwinder = {0};
    uint64_t seed = 6;
    size_t refused = 0;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        AUTO_BUFFER struct buffer reply = {0};
        AUTO(unwind_result_free) struct unwind_result result = {0};
        buffer_add(&reply, good.data, good.length);
        for (int left = round ? 4 : 0; left > 0; left--)
            reply.data[random_below(&seed, reply.length)] = (char)random_next(&seed);
        if (unwinder_take_reply(&unwinder, &reply, &result) < 0) {
            assert_true(round > 0);
            refused++;
            continue;
        }
        VEC_FOREACH (unwound, &result)
            for (size_t i = 0; i < unwound->stack->depth; i++)
                assert_in_range(strlen(unwound->stack->frames[i].function), 0, FRAME_TEXT_MAX);
        VEC_FOREACH (report, &result.runtimes)
            assert_in_range(strlen(report->problem), 0, sizeof(report->problem) - 1);
        if (round == 0) {
            assert_string_equal(result.items->stack->frames->function, "main");
            assert_string_equal(result.problem, "a problem");
        }
    }
    assert_true(refused > 0);
}

UNIT_TEST(unwind_sandbox_can_only_read_what_it_holds)
{
    AUTO_CLOSE int fd = file_open(AT_FDCWD, "/proc/self/maps", O_RDONLY);
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        char byte;
        bool is_confined = sandbox_confine() == 0 && pread(fd, &byte, 1, 0) == 1 &&
                           file_open(AT_FDCWD, "/proc/self/maps", O_RDONLY) == -EPERM &&
                           socket(AF_UNIX, SOCK_STREAM, 0) < 0 && kill(parent, 0) < 0 && fork() < 0;
        /* Before _exit(), ASan would make a call that is no longer allowed. */
        syscall(SYS_exit_group, !is_confined);
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
}

UNIT_TEST(unwind_takes_registers_from_the_syscall_file)
{
    struct registers registers =
        registers_of_syscall_file("202 0x1 0x2 0x3 0x0 0x0 0x0 0x7ffe10 0x4011\n");
    assert_int_equal(registers.at[REGISTER_SP], 0x7ffe10);
    assert_int_equal(registers.at[REGISTER_PC], 0x4011);
    assert_int_equal(registers_of_syscall_file("-1 0x7ffe10 0x4011\n").at[REGISTER_SP], 0x7ffe10);
    assert_int_equal(registers_of_syscall_file("running\n").known, 0);
}

UNIT_TEST(intern_gives_equal_bytes_one_number)
{
    AUTO(intern_free) struct intern_pool pool = {0};
    AUTO(string_list_free) struct string_list seen = {0};
    AUTO_BUFFER struct buffer text = {0};
    uint64_t seed = 5;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        random_text(&seed, "ab", 12, &text);
        bool is_known = string_list_contains(&seen, buffer_text(&text));
        assert_int_equal(intern_find(&pool, buffer_text(&text), text.length) >= 0, is_known);
        if (!is_known)
            string_list_add(&seen, buffer_text(&text));
        uint32_t number = intern(&pool, buffer_text(&text), text.length);
        assert_in_range(number, 0, seen.count - 1);
        assert_int_equal(pool.count, seen.count);
        assert_string_equal(pool.items[number].bytes, buffer_text(&text));
    }
}
