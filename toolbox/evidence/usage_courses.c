#include "base/alloc.h"
#include "base/text.h"
#include "collect/resources/memory.h"
#include "evidence/courses.h"
#include "evidence/gathering.h"

const struct course *usage_course_of(const struct usage_courses_evidence *evidence, const char *of)
{
    static const struct course none;
    VEC_FOREACH (course, &evidence->courses)
        if (text_equal(course->of, of))
            return course;
    return &none;
}

/* v1 does not say how much kernel memory is cache, so there it is left out. */
static struct figure kernel_held(const struct memory_sample *memory)
{
    struct figure held = figure_subtract(memory->kernel_bytes, memory->reclaimable_slab_bytes);
    return figure_add(figure_or_zero(held), figure_or_zero(memory->sock_bytes));
}

void usage_courses_add(struct usage_courses_evidence *evidence, const struct sample *sample)
{
    const struct memory_sample *memory = &sample->memory;
    const struct {
        const char *of;
        struct figure value;
    } values[] = {
        {COURSE_MEMORY,
         figure_add(figure_add(memory->anon_bytes, memory->shmem_bytes), kernel_held(memory))},
        {COURSE_ANON, memory->anon_bytes},
        {COURSE_SHMEM, memory->shmem_bytes},
        {COURSE_KERNEL, kernel_held(memory)},
        {COURSE_TASKS, sample->pids.current},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(values); i++) {
        if (i == evidence->courses.count)
            VEC_PUSH(&evidence->courses, {.of = xstrdup(values[i].of)});
        course_add(&evidence->courses.items[i], sample->monotonic_usec.value, values[i].value);
    }
}

static void tick(struct gathering *gathering, void *into)
{
    struct usage_courses_evidence *evidence = into;
    AUTO(sample_free) struct sample sample = {0};
    sampler_glance(gathering->sampler, SAMPLE_MEMORY | SAMPLE_PIDS, &sample);
    if (evidence->courses.count == 0) {
        struct host_memory host = host_memory_read(gathering->target->host);
        evidence->host_available_bytes = host.available;
        evidence->host_swap_free_bytes = host.swap_free;
    }
    usage_courses_add(evidence, &sample);
}

DEFINE_EVIDENCE(usage_courses, .tick = tick);
