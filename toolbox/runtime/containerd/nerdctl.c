/* nerdctl keeps TOP/SOCKET_HASH/names/NAMESPACE/NAME, and .../containers/NAMESPACE/ID beside it. */
#include "base/alloc.h"
#include "base/text.h"
#include "runtime/containerd/containerd.h"

static void read_names(const struct store *store, const char *namespace, struct string_list *pairs)
{
    AUTO_FREE char *home = store->owner ? store_home(store) : NULL;
    AUTO_FREE char *top =
        home ? xasprintf("%s/.local/share/nerdctl", home) : xstrdup("/var/lib/nerdctl");
    AUTO(string_list_free) struct string_list sockets = {0};
    AUTO_BUFFER struct buffer id = {0};
    store_list(store, top, &sockets);
    VEC_FOREACH (socket, &sockets) {
        AUTO_FREE char *folder = xasprintf("%s/%s/names/%s", top, *socket, namespace);
        AUTO(string_list_free) struct string_list names = {0};
        store_list(store, folder, &names);
        VEC_FOREACH (name, &names) {
            AUTO_FREE char *path = xasprintf("%s/%s", folder, *name);
            if (!store_read(store, path, &id))
                continue;
            string_list_add(pairs, buffer_text(&id));
            string_list_add(pairs, path);
        }
    }
}

static const char *name_file_of(const struct string_list *pairs, const char *id)
{
    for (size_t i = 0; i + 1 < pairs->count; i += 2)
        if (text_equal(pairs->items[i], id))
            return pairs->items[i + 1];
    return NULL;
}

void nerdctl_names_free(struct nerdctl_names *names)
{
    string_replace(&names->namespace, NULL);
    string_list_free(&names->pairs);
}

void nerdctl_take_name(const struct store *store, struct nerdctl_names *names,
                       struct container *container)
{
    const char *namespace = container->namespace;
    if (!text_equal(names->namespace, namespace)) {
        nerdctl_names_free(names);
        names->namespace = xstrdup(namespace);
        read_names(store, namespace, &names->pairs);
    }
    AUTO_FREE char *folder = copy_of(name_file_of(&names->pairs, container->id));
    char *slash = folder ? strrchr(folder, '/') : NULL;
    if (!slash)
        return;
    *slash = '\0';
    container->name = xstrdup(slash + 1);
    store_watch_name(store, container, folder);
    int top = (int)(strlen(folder) - strlen("/names/") - strlen(namespace));
    container->paths.run_directory =
        xasprintf("%.*s/containers/%s/%s", top, folder, namespace, container->id);
}

void nerdctl_take_log(const struct store *store, const struct container *container,
                      struct log_source *log)
{
    const char *directory = container->paths.run_directory;
    AUTO_FREE char *settings_path = xasprintf("%s/log-config.json", directory);
    json_auto_t *settings = store_read_json(store, settings_path, NULL);
    log->driver = xstrdup(json_text(settings, "driver") ?: "json-file");
    if (text_equal(log->driver, "json-file")) {
        log->format = LOG_JSON;
        log->path = json_copy_text(json_object_get(settings, "opts"), "log-path")
                        ?: xasprintf("%s/%s-json.log", directory, container->id);
    } else if (text_equal(log->driver, "journald")) {
        /* Older releases set no other field. */
        const char *tag = json_text(json_object_get(settings, "opts"), "tag");
        log->format = LOG_JOURNAL;
        log->path = tag ? xasprintf("CONTAINER_ID_FULL=%s", container->id)
                        : xasprintf("SYSLOG_IDENTIFIER=%.12s", container->id);
    }
}
