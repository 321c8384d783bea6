#include "trace/probes/stacks/symbolizer.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/worker.h"
#include "trace/probes/stacks/symbol_reads.h"

#define UNKNOWN_FRAME "[unknown]"
#define SYMBOLS_TOTAL_MAX_BYTES GIB
/* An address in no mapping is mostly a false frame, and sometimes a library that is new. */
#define FIRST_REREAD_GAP_USEC (100 * USEC_PER_MSEC)

struct jobs {
    struct symbolizer *symbolizer;
    VEC_OF(void *);
};

static int compare_with_image(const void *key, const void *item)
{
    return memcmp(key, &(*(struct process_image *const *)item)->id, sizeof(struct image_id));
}

static struct process_image *image_of(struct symbolizer *symbolizer, const struct image_id *id)
{
    struct process_image **known = VEC_SEARCH(&symbolizer->images, id, compare_with_image);
    if (known)
        return *known;
    struct process_image *image = xcalloc(1, sizeof(*image));
    image->id = *id;
    struct process_image **slot = VEC_ADD(&symbolizer->images);
    for (; slot > symbolizer->images.items && compare_with_image(id, slot - 1) < 0; slot--)
        slot[0] = slot[-1];
    return *slot = image;
}

/* A return address can be the first byte of the next function. */
static uint64_t address_at(const __u64 *frames, size_t depth)
{
    return frames[depth] - (depth > 0);
}

/* A JIT's code is in anonymous memory, or in a memfd so that it can be mapped twice. */
static bool is_generated(const struct mapping *mapping)
{
    return !*mapping->path || text_after(mapping->path, "[anon") ||
           text_after(mapping->path, "//anon") || text_after(mapping->path, "/dev/zero") ||
           text_after(mapping->path, "/memfd:") || text_equal(mapping->path, "[heap]");
}

static struct code_file *add_file(struct symbolizer *symbolizer)
{
    struct code_file *file = xcalloc(1, sizeof(*file));
    VEC_PUSH(&symbolizer->files, file);
    return file;
}

static struct code_file *file_of(struct symbolizer *symbolizer, const struct mapping *mapping)
{
    VEC_FOREACH (known, &symbolizer->files)
        if ((*known)->mapping.inode == mapping->inode &&
            (*known)->mapping.device == mapping->device &&
            text_equal((*known)->mapping.path, mapping->path))
            return *known;
    struct code_file *file = add_file(symbolizer);
    file->mapping = *mapping;
    file->mapping.path = xstrdup(mapping->path);
    const char *slash = strrchr(mapping->path, '/');
    file->label = slash ? xasprintf("[%s]", slash + 1)
                        : xstrdup(*mapping->path ? mapping->path : UNKNOWN_FRAME);
    file->is_read = mapping->inode == 0;
    return file;
}

static void want_perf_map(struct symbolizer *symbolizer, struct process_image *image,
                          const struct traced_pids *pids, bool again)
{
    if (!image->perf_map) {
        image->perf_map = add_file(symbolizer);
        image->perf_map->user = image->id;
        for (int level = 0; level < PID_LEVELS_SENT && pids->at[level]; level++)
            image->perf_map->inner_pid = pids->at[level];
    }
    image->perf_map->is_wanted |= again || !image->perf_map->is_read;
}

static void want_mappings(struct symbolizer *symbolizer, const struct stack_event *stack,
                          bool is_last)
{
    struct process_image *image = image_of(symbolizer, &stack->image);
    bool is_due = is_last || monotonic_usec() >= image->read_usec + image->reread_gap_usec;
    for (size_t i = 0; i < stack->user_depth && is_due && !image->is_gone && !image->is_wanted; i++)
        image->is_wanted = !mappings_find(&image->mappings, address_at(stack->user, i));
}

static void want_files(struct symbolizer *symbolizer, const struct stack_event *stack, bool is_last)
{
    struct process_image *image = image_of(symbolizer, &stack->image);
    for (size_t i = 0; i < stack->user_depth && !image->is_gone; i++) {
        const struct mapping *mapping = mappings_find(&image->mappings, address_at(stack->user, i));
        if (!mapping)
            continue;
        if (is_generated(mapping))
            want_perf_map(symbolizer, image, &stack->base.task.pids, is_last);
        struct code_file *file = file_of(symbolizer, mapping);
        if (file->is_read)
            continue;
        file->is_wanted = true;
        file->user = image->id;
        file->mapping.start = mapping->start;
        file->mapping.end = mapping->end;
    }
}

static int run_mappings_job(void *context, size_t job, struct buffer *reply)
{
    const struct jobs *jobs = context;
    const struct process_image *image = jobs->items[job];
    return read_image_mappings(jobs->symbolizer->host, &image->id, reply);
}

static void collect_mappings(void *context, size_t job, int result, const struct buffer *reply)
{
    const struct jobs *jobs = context;
    struct process_image *image = jobs->items[job];
    jobs->symbolizer->has_timed_out |= result == -ETIME;
    jobs->symbolizer->has_passed_limit |= result == -EFBIG;
    image->is_wanted = false;
    image->is_gone = result < 0;
    image->read_usec = monotonic_usec();
    image->reread_gap_usec = MAX(FIRST_REREAD_GAP_USEC, 2 * image->reread_gap_usec);
    if (result == 0) {
        mappings_free(&image->mappings);
        mappings_parse(buffer_text(reply), &image->mappings);
    }
}

static int run_file_job(void *context, size_t job, struct buffer *reply)
{
    const struct jobs *jobs = context;
    return read_code_symbols(jobs->symbolizer->host, jobs->items[job], reply);
}

static void collect_file(void *context, size_t job, int result, const struct buffer *reply)
{
    const struct jobs *jobs = context;
    struct symbolizer *symbolizer = jobs->symbolizer;
    struct code_file *file = jobs->items[job];
    symbolizer->has_timed_out |= result == -ETIME;
    if (result == 0 && symbolizer->symbol_bytes + reply->length > SYMBOLS_TOTAL_MAX_BYTES)
        result = -EFBIG;
    symbolizer->has_passed_limit |= result == -EFBIG;
    file->is_wanted = false;
    /* The next process that runs it may live longer. */
    file->is_read = result != -ESRCH;
    if (result == -ESRCH)
        image_of(symbolizer, &file->user)->is_gone = true;
    if (result == 0 && symbols_unpack(reply, &file->symbols) == 0)
        symbolizer->symbol_bytes += reply->length;
}

static void run_jobs(struct jobs *jobs, struct worker_batch batch)
{
    batch.job_count = jobs->count;
    batch.timeout_usec = jobs->symbolizer->host->timeout_usec;
    batch.context = jobs;
    if (jobs->count > 0)
        worker_run_batch(&batch);
    VEC_FREE(jobs);
}

void symbolizer_prepare(struct symbolizer *symbolizer, struct stack_event *const *stacks,
                        size_t count, bool is_last)
{
    struct jobs images = {.symbolizer = symbolizer}, files = images;
    for (size_t i = 0; i < count; i++)
        want_mappings(symbolizer, stacks[i], is_last);
    VEC_FOREACH (image, &symbolizer->images)
        if ((*image)->is_wanted)
            VEC_PUSH(&images, *image);
    run_jobs(&images, (struct worker_batch){.run = run_mappings_job, .collect = collect_mappings});

    for (size_t i = 0; i < count; i++)
        want_files(symbolizer, stacks[i], is_last);
    VEC_FOREACH (file, &symbolizer->files)
        if ((*file)->is_wanted)
            VEC_PUSH(&files, *file);
    run_jobs(&files, (struct worker_batch){.run = run_file_job, .collect = collect_file});
}

int symbolizer_read_kernel(struct symbolizer *symbolizer, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    int result = file_read(symbolizer->host->proc_fd, "kallsyms", SYMBOL_FILE_MAX_BYTES, &text);
    if (result < 0)
        return error_system(err, result, "cannot read /proc/kallsyms");
    symbols_parse_kallsyms(buffer_text(&text), &symbolizer->kernel);
    if (symbolizer->kernel.count == 0)
        return error_set(err, STATUS_CANNOT_MEASURE,
                         "/proc/kallsyms hides its addresses: that takes CAP_SYSLOG, and "
                         "kernel.kptr_restrict below 2");
    return 0;
}

void symbolizer_close(struct symbolizer *symbolizer)
{
    VEC_FOREACH (image, &symbolizer->images) {
        mappings_free(&(*image)->mappings);
        free(*image);
    }
    VEC_FOREACH (file, &symbolizer->files) {
        symbols_free(&(*file)->symbols);
        free((*file)->mapping.path);
        free((*file)->label);
        free(*file);
    }
    VEC_FREE(&symbolizer->images);
    VEC_FREE(&symbolizer->files);
    symbols_free(&symbolizer->kernel);
}

const char *symbolizer_user_name(struct symbolizer *symbolizer, const struct stack_event *stack,
                                 size_t depth)
{
    const struct process_image *image = image_of(symbolizer, &stack->image);
    uint64_t address = address_at(stack->user, depth);
    const struct mapping *mapping = mappings_find(&image->mappings, address);
    if (!mapping)
        return UNKNOWN_FRAME;
    const struct code_file *file = file_of(symbolizer, mapping);
    const char *name = symbols_find(&file->symbols, address - mapping->start + mapping->offset);
    if (!name && image->perf_map && is_generated(mapping))
        name = symbols_find(&image->perf_map->symbols, address);
    return name ?: file->label;
}

const char *symbolizer_kernel_name(const struct symbolizer *symbolizer,
                                   const struct stack_event *stack, size_t depth)
{
    return symbols_find(&symbolizer->kernel, address_at(stack->kernel, depth)) ?: UNKNOWN_FRAME;
}
