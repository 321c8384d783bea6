/*
 * What the parts of curl share. A transfer is one request, or several with -L. For each, cgdbg
 * resolves the name and connects, and a child with no capability then speaks TLS and HTTP.
 */
#pragma once

#include "applets/net/curl/url.h"
#include "base/clock.h"
#include "cli/options.h"
#include "kernel/net/address.h"

enum {
    OPTION_CACERT = LONG_ONLY,
    OPTION_RESOLVE,
    OPTION_UNIX_SOCKET,
    OPTION_CONNECT_TIMEOUT,
    OPTION_MAX_REDIRECTS,
    OPTION_DATA_RAW,
    OPTION_DATA_BINARY,
    OPTION_JSON,
};

/* curl's own numbers. Its 1 to 4 would clash with enum status. */
enum curl_status {
    CURL_CANNOT_RESOLVE = 6,
    CURL_CANNOT_CONNECT = 7,
    CURL_BAD_REPLY = 8,
    CURL_PARTIAL_BODY = 18,
    CURL_HTTP_ERROR = 22,
    CURL_CANNOT_WRITE = 23,
    CURL_CANNOT_READ = 26,
    CURL_TIMED_OUT = 28,
    CURL_TLS_FAILED = 35,
    CURL_TOO_MANY_REDIRECTS = 47,
    CURL_EMPTY_REPLY = 52,
    CURL_CANNOT_SEND = 55,
    CURL_CANNOT_RECEIVE = 56,
    CURL_BAD_CERTIFICATE = 60,
    CURL_BAD_CA_FILE = 77,
};

#define curl_fail(err, number, ...) error_set(err, (enum status)(number), __VA_ARGS__)

enum phase {
    PHASE_RESOLVED,
    PHASE_CONNECTED,
    PHASE_SECURED,
    PHASE_SENDING,
    PHASE_FIRST_BYTE,
    PHASE_COUNT,
};

/* What one request came to. The child writes it, so it holds no pointer. */
struct outcome {
    uint64_t started_usec;
    uint64_t reached_usec[PHASE_COUNT]; /* since then; 0 if it did not get that far */
    /* For -v: each step alone, without the time that cgdbg took to read files and start a child. */
    uint64_t step_began_usec, step_usec[PHASE_COUNT];
    struct endpoint local, peer;
    int status;
    unsigned minor_version;
    uint64_t head_bytes, body_bytes, sent_bytes;
    bool has_written; /* to the output */
    char content_type[256];
    char location[16 * KIB]; /* of a redirect */
    struct error error;
};

/* From --resolve. */
struct pinned_name {
    char *host;
    uint16_t port;
    struct address_list addresses;
};

struct transfer {
    struct invocation *call;
    struct output *sink; /* for the body: stdout or -o */
    struct output log;   /* stderr, for -v */

    struct url first_url, url;
    bool has_data;
    struct buffer data;
    struct string_list headers;
    struct {
        VEC_OF(struct pinned_name);
    } pins;
    char *ca_path;
    struct buffer ca_bundle;

    uint64_t max_usec;     /* -m, or 0 */
    uint64_t connect_usec; /* for DNS, connecting and TLS together; or 0 */
    uint64_t silence_usec; /* how long the server may then send nothing; or 0 */
    uint64_t started_usec;

    uint64_t redirects;
    struct outcome *outcome; /* of the latest request, shared with the child */
    /* Summed over the requests, as curl does. */
    uint64_t phase_usec[PHASE_COUNT], head_bytes;
};

static inline void transfer_begin_step(const struct transfer *transfer)
{
    transfer->outcome->step_began_usec = monotonic_usec();
}

static inline void transfer_reach(const struct transfer *transfer, enum phase phase)
{
    struct outcome *outcome = transfer->outcome;
    uint64_t now = monotonic_usec();
    outcome->reached_usec[phase] = MAX(now - outcome->started_usec, 1);
    outcome->step_usec[phase] = now - outcome->step_began_usec;
    outcome->step_began_usec = now;
}

/* The earlier of -m and a limit, which may be 0 for none, that counts from `since_usec`. */
static inline uint64_t transfer_deadline(const struct transfer *transfer, uint64_t since_usec,
                                         uint64_t limit_usec)
{
    return MIN(transfer->max_usec ? transfer->started_usec + transfer->max_usec : NO_DEADLINE,
               limit_usec ? since_usec + limit_usec : NO_DEADLINE);
}

static inline uint64_t transfer_connect_deadline(const struct transfer *transfer)
{
    return transfer_deadline(transfer, transfer->outcome->started_usec, transfer->connect_usec);
}

static inline struct short_text transfer_elapsed(const struct transfer *transfer)
{
    return format_duration(monotonic_usec() - transfer->started_usec);
}

/* A line on stderr with -v. */
#define transfer_log(transfer, ...)                                                                \
    (option_given((transfer)->call, 'v') ? output_line(&(transfer)->log, __VA_ARGS__) : (void)0)

/* request.c */
int request_read_options(struct transfer *transfer);
const char *request_method(const struct transfer *transfer);
void request_write_head(const struct transfer *transfer, struct buffer *head);
void request_write_body(const struct transfer *transfer, struct buffer *request);

/* container_files.c: paths are the container's, and are followed in a worker. */
int container_file_read(const struct invocation *call, const char *path, struct buffer *contents,
                        enum curl_status status_if_missing);
int container_load_ca_bundle(struct transfer *transfer);
int container_connect_unix(const struct invocation *call, const char *path, int socket_fd);

/* connect.c: returns a socket that does not block. */
int transfer_connect(struct transfer *transfer);

/* exchange.c: sends the request and passes the reply on, in the child. */
int transfer_exchange(struct transfer *transfer, int socket_fd);

/* write_out.c */
int write_out_check(struct invocation *call, const char *format);
void write_out(const struct transfer *transfer, const char *format, int exit_status);
