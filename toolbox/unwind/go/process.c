#include "unwind/go/process.h"

#include "unwind/go/thread_reader.h"

enum {
    PROCESSORS_MAX = 65536,
    CANDIDATES_MAX = 20000, /* slices whose items are looked at, in one search */
};

/* The linker sorts variables by size, so a slice comes before any large array. */
#define SEARCHED_BSS_BYTES (4 * MIB)

struct go_image *go_data_of(struct go_process *process, struct go_image *spare)
{
    struct go_image *file = &process->binary->image;
    *spare =
        (struct go_image){.module = file->module, .space = process->space, .bias = process->bias};
    return process->binary->has_pointers ? file : spare;
}

const struct go_layout *go_layout_of(struct go_process *process)
{
    struct go_program *program = process->program;
    if (!process->binary->has_tables)
        return NULL;
    if (!program->has_sought_layout) {
        struct go_image spare;
        program->has_sought_layout = true;
        program->has_layout =
            go_find_layout(process->binary, go_data_of(process, &spare), &program->layout);
    }
    if (program->has_layout)
        return &program->layout;
    process->problem = "The Go runtime's types were not found, so goroutines are not listed and "
                       "stacks end where the runtime switches stacks.";
    return NULL;
}

static __always_inline __u64 go_peek(void *process, __u64 address)
{
    return space_word(process, address);
}

bool go_thread_of(struct go_process *process, const struct snapshot *snapshot,
                  struct go_thread *thread)
{
    if (snapshot->is_sample) {
        if (snapshot->capture_kind != CAPTURE_GO || snapshot->capture_size < sizeof(*thread))
            return false;
        memcpy(thread, snapshot->capture, sizeof(*thread));
        return true;
    }
    const struct go_layout *layout = go_layout_of(process);
    const struct registers *registers = &snapshot->registers;
    uint64_t g = registers->known & REGISTER_BIT(GO_G_REGISTER) ? registers->at[GO_G_REGISTER] : 0;
    uint64_t m = layout ? go_find_m(process->space, &layout->plan, snapshot->thread_pointer, g) : 0;
    if (m)
        go_read_thread(process->space, &layout->plan, m, thread);
    return m;
}

/* A stripped program does not name its variables, so a slice is known by what it points to. */
struct slice_search {
    struct space *space;
    const struct go_layout *layout;
    size_t candidates;
    struct go_slice found;
};

static bool is_candidate(struct slice_search *search, const uint64_t *words)
{
    return words[0] != 0 && words[0] % sizeof(uint64_t) == 0 && words[1] != 0 &&
           words[1] <= words[2] && words[2] <= UINT32_MAX && search->candidates++ < CANDIDATES_MAX;
}

static uint64_t item_of(const struct slice_search *search, const uint64_t *words, uint64_t index)
{
    return space_word(search->space, words[0] + index * sizeof(uint64_t));
}

static bool is_goroutine(const struct slice_search *search, uint64_t g)
{
    return g && space_word(search->space, g + search->layout->g_sched_g) == g;
}

/* The collector keeps an older and shorter copy of the slice, so the longest one is taken. */
static bool note_goroutines(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct slice_search *search = context;
    if (words[1] <= search->found.count || !is_candidate(search, words) ||
        !is_goroutine(search, item_of(search, words, 0)))
        return false;
    /* The newest is listed just before it is filled in. */
    if (item_of(search, words, words[1] - 1) != 0)
        search->found = (struct go_slice){words[0], words[1]};
    return false;
}

/* A p has its index, and a slice of an array within itself. */
static bool is_processor(const struct slice_search *search, uint64_t p, uint64_t index)
{
    uint32_t id;
    return p && SPACE_READ(search->space, p + search->layout->p_id, &id) && id == index &&
           space_word(search->space, p + search->layout->p_sudogcache) ==
               p + search->layout->p_sudogbuf;
}

static bool note_processors(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct slice_search *search = context;
    if (words[1] > PROCESSORS_MAX || !is_candidate(search, words) ||
        !is_processor(search, item_of(search, words, 0), 0) ||
        !is_processor(search, item_of(search, words, words[1] - 1), words[1] - 1))
        return false;
    search->found = (struct go_slice){words[0], words[1]};
    return true;
}

static struct go_slice find_slice(struct go_process *process, go_scan_test *test)
{
    struct slice_search search = {.space = process->space, .layout = go_layout_of(process)};
    struct go_image memory = {.space = process->space, .bias = process->bias};
    struct address_range bss = process->binary->bss;
    bss.size = MIN(bss.size, SEARCHED_BSS_BYTES);
    if (search.layout)
        go_image_scan(&memory, bss, test, &search);
    return search.found;
}

struct go_slice go_all_goroutines(struct go_process *process)
{
    return find_slice(process, note_goroutines);
}

struct go_slice go_all_processors(struct go_process *process)
{
    return find_slice(process, note_processors);
}
