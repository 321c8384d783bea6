/*
 * containerd's database has v1/NAMESPACE/containers/ID and v1/NAMESPACE/snapshots/SNAPSHOTTER/KEY.
 * The latter names a key in the snapshotter's own database, which has the directory's number.
 */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/protobuf.h"
#include "base/text.h"
#include "runtime/containerd/containerd.h"

enum {
    ANY_VALUE_FIELD = 2, /* of google.protobuf.Any */
    LAYERS_MAX = 500,    /* the kernel's limit for an overlay */
};

static void add_text(struct bolt *bolt, const struct buffer *bucket, const char *key,
                     struct buffer *reply)
{
    AUTO_BUFFER struct buffer value = {0};
    BOLT_GET(bolt, bucket, &value, key);
    reply_add_text(reply, buffer_text(&value));
}

static void add_unwrapped(const struct buffer *any, struct buffer *reply)
{
    AUTO_BUFFER struct buffer json = {0};
    struct wire wire = {buffer_text(any), buffer_text(any) + any->length};
    for (struct wire_field field; wire_take_field(&wire, &field);)
        if (field.number == ANY_VALUE_FIELD)
            buffer_add(&json, field.bytes.at, wire_length(field.bytes));
    reply_add_text(reply, buffer_text(&json));
}

static void add_record(struct bolt *bolt, const struct buffer *containers, const char *namespace,
                       const char *id, struct buffer *reply)
{
    AUTO_BUFFER struct buffer bucket = {0};
    AUTO_BUFFER struct buffer value = {0};
    if (!BOLT_GET(bolt, containers, &bucket, id))
        return;
    reply_add_text(reply, namespace);
    reply_add_text(reply, id);
    add_text(bolt, &bucket, "image", reply);
    add_text(bolt, &bucket, "snapshotter", reply);
    add_text(bolt, &bucket, "snapshotKey", reply);
    BOLT_GET(bolt, &bucket, &value, "spec");
    add_unwrapped(&value, reply);
    BOLT_GET(bolt, &bucket, &value, "extensions", "io.cri-containerd.container.metadata");
    add_unwrapped(&value, reply);
}

bool containerd_take_record(struct reply_reader *reader, struct containerd_record *record)
{
    const char **texts[] = {&record->namespace,   &record->id,           &record->image,
                            &record->snapshotter, &record->snapshot_key, &record->spec,
                            &record->cri_metadata};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        if (!(*texts[i] = reply_take_text(reader)))
            return false;
    return true;
}

static void read_records(struct bolt *bolt, void *context, struct buffer *reply)
{
    const struct containerd_query *query = context;
    AUTO_BUFFER struct buffer top = {0};
    AUTO_BUFFER struct buffer containers = {0};
    AUTO(string_list_free) struct string_list namespaces = {0};
    if (BOLT_GET(bolt, NULL, &top, "v1"))
        bolt_list_buckets(bolt, &top, &namespaces);
    VEC_FOREACH (namespace, &namespaces) {
        AUTO(string_list_free) struct string_list ids = {0};
        if (text_after(*namespace, "moby") || text_equal(*namespace, "plugins.moby") ||
            !BOLT_GET(bolt, &top, &containers, *namespace, "containers"))
            continue;
        if (query->only_id)
            string_list_add(&ids, query->only_id);
        else
            bolt_list_buckets(bolt, &containers, &ids);
        VEC_FOREACH (id, &ids)
            if (!query->except_ids || !string_list_contains(query->except_ids, *id))
                add_record(bolt, &containers, *namespace, *id, reply);
    }
}

bool containerd_read_records(const struct store *store, const char *root,
                             struct containerd_query query, struct buffer *reply)
{
    AUTO_FREE char *path = xasprintf("%s" CONTAINERD_DATABASE, root);
    return store_read_bolt(store, path, read_records, &query, reply);
}

char *containerd_record_log_path(const struct containerd_record *record)
{
    static const struct json_member inner[] = {{.key = "LogPath"}, {0}};
    static const struct json_member members[] = {{"Metadata", inner}, {0}};
    json_auto_t *stored = state_json_select(record->cri_metadata, members);
    return json_copy_text(json_object_get(stored, "Metadata"), "LogPath");
}

static void read_value(struct bolt *bolt, void *keys, struct buffer *reply)
{
    bolt_get_path(bolt, NULL, keys, reply);
}

static void read_chain(struct bolt *bolt, void *top_key, struct buffer *reply)
{
    AUTO_BUFFER struct buffer key = {0};
    AUTO_BUFFER struct buffer snapshot = {0};
    AUTO_BUFFER struct buffer id = {0};
    buffer_add_text(&key, top_key);
    for (int depth = 0; key.length > 0; depth++) {
        uint64_t number;
        /* A part of the chain would show a part of the files. */
        if (depth == LAYERS_MAX || !BOLT_GET(bolt, NULL, &snapshot, "v1", "snapshots", key.data) ||
            !BOLT_GET(bolt, &snapshot, &id, "id") ||
            !wire_take_varint(&(struct wire){id.data, id.data + id.length}, &number)) {
            buffer_set_length(reply, 0);
            return;
        }
        REPLY_ADD(reply, &number);
        BOLT_GET(bolt, &snapshot, &key, "parent");
    }
}

bool containerd_read_snapshots(const struct store *store, const char *root, const char *namespace,
                               const char *snapshotter, const char *key,
                               struct container_details *details)
{
    bool is_overlay = text_equal(snapshotter, "overlayfs");
    string_replace(&details->storage_driver, *snapshotter ? snapshotter : "none");
    if (!is_overlay && !text_equal(snapshotter, "native"))
        return false;
    const char *keys[] = {"v1", namespace, "snapshots", snapshotter, key, "name", NULL};
    AUTO_FREE char *path = xasprintf("%s" CONTAINERD_DATABASE, root);
    AUTO_FREE char *storage = xasprintf("%s/io.containerd.snapshotter.v1.%s", root, snapshotter);
    AUTO_FREE char *own_path = xasprintf("%s/metadata.db", storage);
    AUTO_BUFFER struct buffer own_key = {0};
    AUTO_BUFFER struct buffer chain = {0};
    if (!store_read_bolt(store, path, read_value, keys, &own_key) || own_key.length == 0 ||
        !store_read_bolt(store, own_path, read_chain, own_key.data, &chain))
        return true;
    string_replace(&details->storage, storage);
    struct reply_reader reader = {.reply = &chain};
    /* A native snapshot is a whole copy of its parent. */
    for (uint64_t number; REPLY_TAKE(&reader, &number) && (is_overlay || !details->layers.count);)
        VEC_PUSH(&details->layers,
                 xasprintf("%s/snapshots/%" PRIu64 "%s", storage, number, is_overlay ? "/fs" : ""));
    return true;
}
