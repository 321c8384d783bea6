#include "container/match.h"

#include "base/alloc.h"
#include "base/text.h"
#include "runtime/discover.h"

struct query query_parse(const char *spec)
{
    const char *runtime = text_after(spec, "unknown:") ? "unknown" : runtime_in_prefix(spec);
    return (struct query){.runtime = runtime, .text = runtime ? spec + strlen(runtime) + 1 : spec};
}

/* What follows "PART/", or NULL. */
static const char *beneath(const char *text, const char *part)
{
    return text && part ? text_after(text_after(text, part), "/") : NULL;
}

enum match query_match(const struct query *query, const struct container *container)
{
    const char *text = query->text;
    if (!*text || (query->runtime && !text_equal(container->runtime, query->runtime)))
        return MATCH_NONE;
    const char *in_namespace = beneath(text, container->namespace);
    /* A runc container's id is its name, and must not outrank another runtime's name. */
    if (text_equal(container->name, text) || text_equal(container->name, in_namespace) ||
        text_equal(container->short_name, beneath(text, container->pod)))
        return MATCH_NAME;
    if (text_equal(container->id, text))
        return MATCH_FULL_ID;
    if (container->is_pause)
        return text_after(container->id, text) ? MATCH_ID_PREFIX : MATCH_NONE;

    if (text_equal(container->pod, text) || text_equal(container->pod, in_namespace) ||
        text_equal(container->short_name, beneath(text, container->project)))
        return MATCH_GROUP;
    if (text_equal(container->short_name, text))
        return container->pod ? MATCH_PART_OF_POD : MATCH_GROUP;
    return text_after(container->id, text) ? MATCH_ID_PREFIX : MATCH_NONE;
}

char *query_clue(const struct query *query)
{
    const char *slash = strrchr(query->text, '/');
    const char *last = slash ? slash + 1 : query->text;
    /* The name that stands for a pause container is in no file of containerd's. */
    return *last && !text_equal(last, "POD") ? xstrdup(last) : NULL;
}
