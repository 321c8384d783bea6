#include "unit.h"

#include <sys/wait.h>

#include "base/error.h"
#include "base/units.h"
#include "base/worker.h"

enum {
    JOBS = 500
};

static bool blocks(size_t job)
{
    return job % 200 == 3;
}

static int square_or_block(void *context, size_t job, struct buffer *reply)
{
    (void)context;
    if (blocks(job))
        pause();
    buffer_printf(reply, "%zu", job * job);
    return job == 7 ? -ENOENT : 0;
}

static void check_reply(void *context, size_t job, int result, const struct buffer *reply)
{
    size_t *collected = context;
    assert_int_equal(job, (*collected)++);
    assert_int_equal(result, blocks(job) ? -ETIME : job == 7 ? -ENOENT : 0);
    assert_string_equal(buffer_text(reply),
                        blocks(job) ? "" : short_text_of("%zu", job * job).text);
}

UNIT_TEST(worker_jobs_that_block_time_out_alone_and_leave_no_child)
{
    size_t collected = 0;
    struct worker_batch batch = {
        .job_count = JOBS,
        .timeout_usec = USEC_PER_SEC,
        .context = &collected,
        .run = square_or_block,
        .collect = check_reply,
    };
    assert_int_equal(worker_run_batch(&batch), 0);
    assert_int_equal(collected, JOBS);
    /* One that was slow to die is left to init; here, that is us. */
    for (int status; waitpid(-1, &status, 0) > 0;)
        assert_true(WIFSIGNALED(status));
    assert_int_equal(errno, ECHILD);
}
