#include <fcntl.h>
#include <signal.h>

#include "base/text.h"
#include "cli/program.h"
#include "container/enter/stage.h"

/* The linker defines these around the section that DEFINE_APPLET fills. */
extern const struct applet *const __start_cgdbg_applets[];
extern const struct applet *const __stop_cgdbg_applets[];

/* Otherwise a file that we open could become stdout. Read-only, so that a write still fails. */
static void occupy_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0 && open("/", O_PATH) < 0)
            _exit(STATUS_CANNOT_MEASURE);
}

int main(int argc, char **argv)
{
    (void)argc;
    if (text_equal(argv[0], ENTRY_STAGE_NAME))
        entry_stage_resume(argv);
    occupy_standard_descriptors();
    /* If it were inherited as ignored, children would vanish before their status could be read. */
    signal(SIGCHLD, SIG_DFL);
    struct applet_set applets = {
        .items = __start_cgdbg_applets,
        .count = (size_t)(__stop_cgdbg_applets - __start_cgdbg_applets),
    };
    return program_main(&applets, argv);
}
