#include "cli/setup/completion.h"

#include "base/alloc.h"
#include "base/text.h"
#include "cli/options.h"
#include "container/targets.h"

struct completion {
    struct output out;
    const char *typed;
};

/* Shells insert a candidate unquoted, and a container's owner chose its name. */
static bool is_plain(const char *word)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:/@-";
    return word[strspn(word, allowed)] == '\0';
}

static void offer(struct completion *completion, const char *prefix, const char *name)
{
    AUTO_FREE char *word = xasprintf("%s%s", prefix, name);
    if (text_after(word, completion->typed) && is_plain(word))
        output_line(&completion->out, "%s", word);
}

static void offer_options(struct completion *completion, const struct option_spec *options)
{
    for (const struct option_spec *spec = options; spec && spec->key; spec++)
        if (spec->name)
            offer(completion, "--", spec->name);
}

static void offer_containers(struct completion *completion)
{
    AUTO(host_close) struct host host = CLOSED_HOST;
    if (host_open(&host, default_settings().timeout_usec, NULL) < 0)
        return;
    AUTO(container_list_free) struct container_list containers = {0};
    containers_discover(&host, NULL, &containers);
    VEC_FOREACH (container, &containers) {
        if (!container_is_live(container) || container->is_pause)
            continue;
        AUTO_FREE char *runtime = xasprintf("%s:", container->runtime);
        offer(completion, strchr(completion->typed, ':') ? runtime : "", container->name);
    }
}

static bool names_target(const char *word)
{
    return text_equal(word, "-t") || text_equal(word, "--target");
}

static bool takes_value(const char *word)
{
    return names_target(word) || text_equal(word, "--timeout") || text_equal(word, "--color") ||
           text_equal(word, "--install");
}

int completion_print(const struct applet_set *applets, const struct option_spec *options,
                     char *const *words)
{
    const struct applet *applet = NULL;
    const char *previous = "";
    bool has_target = false;
    for (; words[0] && words[1]; previous = *words++) {
        has_target |= names_target(previous);
        if (words[0][0] == '-' || takes_value(previous))
            continue;
        const struct applet *named = applet ? NULL : applet_find(applets, words[0]);
        has_target |= !named;
        applet = applet ?: named;
    }

    struct completion completion = {.typed = words[0] ?: ""};
    output_init(&completion.out, stdout, false, default_settings().color);
    if (completion.typed[0] == '-') {
        offer_options(&completion, applet ? applet->options : options);
        offer_options(&completion, common_options);
    } else if (applet ? !has_target && applet_takes_target_first(applet) && previous[0] != '-'
                      : names_target(previous)) {
        offer_containers(&completion);
    } else if (!applet && !takes_value(previous)) {
        if (!has_target)
            offer_containers(&completion);
        VEC_FOREACH (each, applets)
            offer(&completion, "", (*each)->name);
    }
    int result = output_flush(&completion.out, NULL);
    output_free(&completion.out);
    return result < 0 ? STATUS_CANNOT_MEASURE : STATUS_OK;
}
