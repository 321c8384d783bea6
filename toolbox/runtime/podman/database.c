/* Podman's database: SQLite for installations from 4.8 on, and Bolt for older ones. */
#include <sqlite3.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "runtime/podman/podman.h"

#define SQLITE_FILE_MAX (256 * MIB)

enum {
    TRIES = 3,
    /* Bytes 18 and 19 of the header. A file in memory cannot have a write-ahead log. */
    JOURNAL_MODE_OFFSET = 18,
    CHANGE_COUNTER_OFFSET = 24,
    HEADER_SIZE = 100,
};

char *podman_graph_root(const struct container *container, char **driver)
{
    AUTO_FREE char *ending = xasprintf("-containers/%s/userdata", container->id);
    const char *directory = container->paths.directory;
    if (!directory || !text_ends_with(directory, ending))
        return NULL;
    size_t length = strlen(directory) - strlen(ending);
    const char *slash = memrchr(directory, '/', length);
    if (slash && driver)
        *driver = xstrndup(slash + 1, (size_t)(directory + length - slash - 1));
    return slash ? xstrndup(directory, (size_t)(slash - directory)) : NULL;
}

static int query(sqlite3 *database, const char *only_id, struct buffer *reply)
{
    static const char sql[] = "SELECT ID, settings.JSON, state.JSON FROM ContainerConfig settings "
                              "JOIN ContainerState state USING (ID) WHERE ?1 IS NULL OR ID = ?1";
    sqlite3_stmt *statement = NULL;
    int code = sqlite3_prepare_v2(database, sql, -1, &statement, NULL)
                   ?: sqlite3_bind_text(statement, 1, only_id, -1, SQLITE_STATIC);
    if (code == SQLITE_OK)
        while ((code = sqlite3_step(statement)) == SQLITE_ROW && reply->length < SQLITE_FILE_MAX)
            for (int column = 0; column < 3; column++)
                reply_add_text(reply, (const char *)sqlite3_column_text(statement, column) ?: "");
    sqlite3_finalize(statement);
    return code == SQLITE_DONE ? 0 : -EBADMSG;
}

int podman_read_sqlite(struct buffer *file, const char *only_id, struct buffer *reply)
{
    if (file->length < HEADER_SIZE)
        return -EBADMSG;
    memset(file->data + JOURNAL_MODE_OFFSET, 1, 2);
    sqlite3 *database = NULL;
    sqlite3_int64 size = (sqlite3_int64)file->length;
    /* A rootless user wrote the schema too, and a view could compute anything. */
    int code = sqlite3_open_v2(":memory:", &database, SQLITE_OPEN_READWRITE, NULL)
        ?: sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL)
        ?: sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL)
        ?: sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL)
        ?: sqlite3_drop_modules(database, NULL)
        ?: sqlite3_deserialize(database, "main", (unsigned char *)file->data, size, size,
                               SQLITE_DESERIALIZE_READONLY);
    int result = code == SQLITE_OK ? query(database, only_id, reply) : -EBADMSG;
    sqlite3_close(database);
    return result;
}

/* It queries a copy, since a reader's lock on the file would hold up Podman. */
static int read_sqlite(int fd, void *only_id, struct buffer *reply)
{
    AUTO_BUFFER struct buffer file = {0};
    int result = 0;
    for (int try = 0; try < TRIES; try++) {
        char counter[4];
        buffer_set_length(reply, 0);
        result = lseek(fd, 0, SEEK_SET) < 0
                     ? negative_errno()
                     : file_read_fd(fd, SQLITE_FILE_MAX, &file)
                           ?: podman_read_sqlite(&file, only_id, reply);
        if (result == 0 &&
            pread(fd, counter, sizeof(counter), CHANGE_COUNTER_OFFSET) == sizeof(counter) &&
            memcmp(counter, buffer_text(&file) + CHANGE_COUNTER_OFFSET, sizeof(counter)) == 0)
            break;
    }
    return result;
}

static void read_bolt(struct bolt *bolt, void *only_id, struct buffer *reply)
{
    AUTO_BUFFER struct buffer all = {0};
    AUTO_BUFFER struct buffer one = {0};
    AUTO_BUFFER struct buffer value = {0};
    AUTO(string_list_free) struct string_list ids = {0};
    if (!BOLT_GET(bolt, NULL, &all, "ctr"))
        return;
    if (only_id)
        string_list_add(&ids, only_id);
    else
        bolt_list_buckets(bolt, &all, &ids);
    VEC_FOREACH (id, &ids) {
        if (!BOLT_GET(bolt, &all, &one, *id))
            continue;
        reply_add_text(reply, *id);
        BOLT_GET(bolt, &one, &value, "config");
        reply_add_text(reply, buffer_text(&value));
        BOLT_GET(bolt, &one, &value, "state");
        reply_add_text(reply, buffer_text(&value));
    }
}

bool podman_read_database(const struct store *store, const char *graph_root, const char *only_id,
                          struct buffer *reply)
{
    AUTO_FREE char *id = copy_of(only_id);
    AUTO_FREE char *sqlite = xasprintf("%s/db.sql", graph_root);
    AUTO_FREE char *bolt = xasprintf("%s/libpod/bolt_state.db", graph_root);
    return (store_read_with(store, sqlite, read_sqlite, id, reply) && reply->length > 0) ||
           store_read_bolt(store, bolt, read_bolt, id, reply);
}
