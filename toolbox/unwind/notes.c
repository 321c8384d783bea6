#include "unwind/notes.h"

#include "base/alloc.h"

void unwind_note(struct unwind_notes *notes, const char *sentence, pid_t pid, const char *container)
{
    size_t known = notes->sentences.count;
    if (!sentence || !*sentence || known > NOTES_MAX ||
        intern(&notes->sentences, sentence, strlen(sentence)) < known)
        return;
    VEC_PUSH(&notes->lines, known == NOTES_MAX
                                ? xstrdup("more processes could not be read in full")
                                : xasprintf("PID %d%s%s: %s", pid, container ? " in " : "",
                                            container ?: "", sentence));
}

void unwind_notes_add(struct unwind_notes *notes, const struct unwind_result *result, pid_t pid,
                      const char *container)
{
    unwind_note(notes, result->problem, pid, container);
    VEC_FOREACH (runtime, &result->runtimes)
        unwind_note(notes, runtime->problem, pid, container);
}

void unwind_notes_free(struct unwind_notes *notes)
{
    string_list_free(&notes->lines);
    intern_free(&notes->sentences);
}
