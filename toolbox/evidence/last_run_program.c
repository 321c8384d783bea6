/* "No such file" and "exec format error" hide several causes, which the container's files show. */
#include "base/alloc.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/worker.h"
#include "collect/files/program.h"
#include "collect/files/stopped.h"
#include "evidence/last_run.h"
#include "evidence/secrets.h"
#include "kernel/inroot.h"
#include "runtime/details.h"

struct inspection {
    struct launch launch;
    const char *program;
    const char *complaint; /* of a shell or an init, about a program that it started; or NULL */
};

static bool says_exec_failed(const char *message)
{
    static const char *const phrases[] = {"no such file",      "not found",
                                          "exec format error", "permission denied",
                                          "cannot execute",    "is a directory"};
    for (size_t i = 0; message && i < ARRAY_LENGTH(phrases); i++)
        if (strcasestr(message, phrases[i]))
            return true;
    return false;
}

/* The dynamic loader knows best where it looked, so its word is taken. */
static char *describe_missing_library(const char *line)
{
    static const char glibc[] = ": error while loading shared libraries: ";
    const char *found = line ? strstr(line, glibc) : NULL;
    const char *name =
        found ? found + strlen(glibc) : text_after(line, "Error loading shared library ");
    if (!name || !strstr(name, "No such file"))
        return NULL;
    const char *user = found ? line : strstr(name, "(needed by ");
    user = found || !user ? user ?: "its program" : user + strlen("(needed by ");
    return xasprintf("%.*s needs the shared library %.*s, which is not in the image or not on its "
                     "library path",
                     (int)strcspn(user, ":)"), user, (int)strcspn(name, ":"), name);
}

/* A shell's complaint names the shell, its script and then the program, so the last path counts. */
static char *program_in_complaint(const struct inspection *inspection)
{
    AUTO_FREE char *words = xstrdup(inspection->complaint);
    const char *program = NULL;
    /* "sh: SCRIPT: /bin/sh^M: bad interpreter" ends with the interpreter instead. */
    char *interpreter = strstr(words, ": bad interpreter");
    if (interpreter && (interpreter = memrchr(words, ' ', (size_t)(interpreter - words))))
        *interpreter = '\0';
    for (char *cursor = words, *word; (word = strsep(&cursor, " :`'\""));) {
        /* What stands ahead of the line number is the script that ran it. */
        if (text_is_number(word))
            program = NULL;
        else if (strchr(word, '/') && word != words)
            program = word;
    }
    return copy_of(program);
}

static int inspect(void *context, struct buffer *reply)
{
    const struct inspection *inspection = context;
    AUTO(program_fault_free) struct program_fault fault = {0};
    AUTO_FREE char *other = inspection->complaint ? program_in_complaint(inspection) : NULL;
    int result = program_find_fault(&inspection->launch, inspection->program, &fault);
    if (result == 0 && !fault.sentence.length && other)
        result = program_find_fault(&inspection->launch, other, &fault);
    REPLY_ADD(reply, &fault.is_missing);
    reply_add_text(reply, fault.sentence.data);
    reply_add_text(reply, fault.path.data);
    return result;
}

static const char *search_path_of(const struct container_details *details)
{
    const char *path = NULL;
    VEC_FOREACH (variable, &details->environment)
        path = text_after(*variable, "PATH=") ?: path;
    return path;
}

static int examine_files(const struct target *target, struct inspection *inspection,
                         struct last_run_evidence *run, struct error *err)
{
    AUTO(stopped_files_close) struct stopped_files files = {0};
    AUTO_BUFFER struct buffer reply = {0};
    struct reply_reader reader = {.reply = &reply};
    int result = stopped_files_open(target, &files, err);
    if (result < 0)
        return result;
    inspection->launch.root_fd = files.root_fd;
    result = worker_run_one(inspect, inspection, target->host->timeout_usec, &reply);
    bool is_missing = false;
    if (result < 0 || !REPLY_TAKE(&reader, &is_missing) || stopped_files_were_removed(&files))
        return error_system(err, result ?: -ENOENT, "cannot examine its program");
    const char *sentence = reply_take_text(&reader), *path = reply_take_text(&reader);
    VEC_FOREACH (volume, &files.missing_volumes)
        if (is_missing && path && path_is_within(path, *volume))
            return error_set(err, STATUS_CANNOT_MEASURE,
                             "its program is in the volume at %s, which cannot be read", *volume);
    run->program_fault = mask_optional_line(sentence);
    run->program_path = path && *path ? xstrdup(path) : NULL;
    return 0;
}

void last_run_find_program_fault(const struct target *target,
                                 const struct container_details *details, const char *last_line,
                                 struct last_run_evidence *run)
{
    uint64_t status = run->exit_status.value;
    const char *message = run->start_error ?: last_line;
    for (size_t i = 0; i < run->lines.count && status == STATUS_NOT_FOUND && !run->program_fault;
         i++)
        run->program_fault = describe_missing_library(run->lines.items[i].text);
    /* The program's own "no such file" is about its data, and comes with neither of these. */
    bool is_from_launcher =
        !run->start_error && (status == STATUS_NOT_RUNNABLE || status == STATUS_NOT_FOUND);
    bool is_from_runtime = run->start_error || (message && strstr(message, "exec"));
    /* Podman 4 records no start error. */
    bool is_suspect = message ? says_exec_failed(message) && (is_from_launcher || is_from_runtime)
                              : run->never_started.value;
    if (run->program_fault || details->arguments.count == 0 || !is_suspect)
        return;
    struct inspection inspection = {
        .launch = {.search_path = search_path_of(details),
                   .directory = details->working_directory,
                   .had_format_error = message && strcasestr(message, "exec format error")},
        .program = details->arguments.items[0],
        .complaint = is_from_launcher ? message : NULL,
    };
    struct error err = {0};
    if (examine_files(target, &inspection, run, &err) < 0)
        run->program_problem = xstrdup(err.message);
}
