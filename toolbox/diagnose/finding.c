#include "diagnose/finding.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/units.h"

const char *severity_name(enum severity severity)
{
    static const char *const names[] = {"critical", "warning", "info"};
    return names[severity];
}

const struct finding *finding_root_cause(const struct finding *finding)
{
    while (finding->cause)
        finding = finding->cause;
    return finding;
}

char *finding_describe_beginning(const struct finding *finding)
{
    if (!figure_is_known(finding->began_usec))
        return NULL;
    struct short_text time = format_timestamp(finding->began_usec.value);
    uint64_t ago = finding->began_ago_usec.value / USEC_PER_SEC * USEC_PER_SEC;
    if (finding->may_be_older)
        return xasprintf("%s or before; nothing was recorded just before that", time.text);
    return xasprintf("%s, %s earlier", time.text, format_duration(MAX(ago, USEC_PER_SEC)).text);
}

void finding_list_free(struct finding_list *findings)
{
    VEC_FOREACH (finding, findings) {
        free(finding->summary);
        free(finding->evidence);
        free(finding->advice);
        free(finding->next);
        free(finding->limited_by);
        string_list_free(&finding->quotes);
        string_list_free(&finding->changes);
    }
    VEC_FREE(findings);
}

char *with_quoted_word(const char *arguments, const char *word)
{
    static const char harmless[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/@+=,";
    struct buffer command = {0};
    buffer_printf(&command, "%s ", arguments);
    /* A container chooses its paths and any user a name, and root will paste this into a shell. */
    if (word[strspn(word, harmless)] == '\0') {
        buffer_add_text(&command, word);
    } else {
        buffer_add_char(&command, '\'');
        for (const char *at = word; *at; at++) {
            if (*at == '\'')
                buffer_add_text(&command, "'\\'");
            buffer_add_char(&command, *at);
        }
        buffer_add_char(&command, '\'');
    }
    return buffer_take(&command);
}

char *next_command(const char *name, const char *arguments)
{
    AUTO_FREE char *start = with_quoted_word(name[0] == '-' ? "cgdbg -t" : "cgdbg", name);
    return xasprintf("%s %s", start, arguments);
}
