#include "kernel/net/dns_message.h"

/* c-ares has a parser for whole messages only from 1.22, and it refuses one that is cut short. */
#define CARES_NO_DEPRECATED
#include <ares.h>
#include <arpa/nameser.h>

#include "base/alloc.h"

enum {
    FLAG_REPLY = 0x8000,
    FLAG_AUTHORITATIVE = 0x400,
    FLAG_TRUNCATED = 0x200,
    FLAG_WANTS_RECURSION = 0x100,
    FLAG_HAS_RECURSION = 0x80,
    FLAG_AUTHENTIC = 0x20,
    FLAG_UNCHECKED = 0x10,
};

struct reader {
    const uint8_t *bytes;
    size_t length, at;
};

static bool has(const struct reader *reader, size_t size)
{
    return size <= reader->length - reader->at;
}

static uint16_t take_16(struct reader *reader)
{
    reader->at += NS_INT16SZ;
    return reader->bytes[reader->at - 2] << 8 | reader->bytes[reader->at - 1];
}

static char *take_name(struct reader *reader)
{
    char *expanded = NULL;
    long size = 0;
    if (!has(reader, 1) || ares_expand_name(reader->bytes + reader->at, reader->bytes,
                                            reader->length, &expanded, &size) != ARES_SUCCESS)
        return NULL;
    char *name = has(reader, size) && strlen(expanded) < NS_MAXDNAME ? xstrdup(expanded) : NULL;
    reader->at += name ? size : 0;
    ares_free_string(expanded);
    return name;
}

static bool take_texts(struct reader *data, struct dns_record *record)
{
    AUTO_BUFFER struct buffer texts = {0};
    while (has(data, 1)) {
        size_t size = data->bytes[data->at++];
        if (!has(data, size))
            return false;
        buffer_add_text(&texts, " \"");
        for (; size > 0; size--) {
            uint8_t byte = data->bytes[data->at++];
            bool is_plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
            buffer_printf(&texts, is_plain ? "%c" : "\\%03u", byte);
        }
        buffer_add_char(&texts, '"');
    }
    record->rest = buffer_take(&texts);
    return true;
}

static bool take_data(struct reader *data, struct dns_record *record)
{
    switch (record->type) {
    case ns_t_a:
    case ns_t_aaaa: {
        int family = record->type == ns_t_a ? AF_INET : AF_INET6;
        if (data->length - data->at != address_size(family))
            return false;
        record->address = address_of(family, data->bytes + data->at);
        return true;
    }
    case ns_t_ns:
    case ns_t_cname:
    case ns_t_dname:
    case ns_t_ptr:
        return (record->name = take_name(data));
    case ns_t_mx:
    case ns_t_srv: {
        uint16_t numbers[3] = {0};
        size_t count = record->type == ns_t_mx ? 1 : 3;
        if (!has(data, count * NS_INT16SZ))
            return false;
        for (size_t i = 0; i < count; i++)
            numbers[i] = take_16(data);
        if (!(record->name = take_name(data)))
            return false;
        record->rest = count == 1 ? xasprintf(" %u", numbers[0])
                                  : xasprintf(":%u %u %u", numbers[2], numbers[0], numbers[1]);
        return true;
    }
    case ns_t_txt:
        return take_texts(data, record);
    default:
        return true;
    }
}

static bool take_answer(struct reader *reader, struct dns_message *message)
{
    AUTO_FREE char *owner = take_name(reader);
    if (!owner || !has(reader, NS_RRFIXEDSZ))
        return false;
    struct dns_record record = {.type = take_16(reader)};
    reader->at += NS_INT16SZ + NS_INT32SZ; /* the class and the time to live */
    size_t size = take_16(reader);
    struct reader data = {reader->bytes, reader->at + size, reader->at};
    if (!has(reader, size) || !take_data(&data, &record))
        return false;
    reader->at += size;
    VEC_PUSH(message, record);
    return true;
}

bool dns_message_read(const uint8_t *bytes, size_t length, struct dns_message *message)
{
    *message = (struct dns_message){0};
    struct reader reader = {bytes, MIN(length, UINT16_MAX), 0};
    if (!has(&reader, NS_HFIXEDSZ))
        return false;
    message->id = take_16(&reader);
    message->flags = take_16(&reader);
    message->questions = take_16(&reader);
    message->answers = take_16(&reader);
    message->authorities = take_16(&reader);
    message->additionals = take_16(&reader);
    message->is_reply = message->flags & FLAG_REPLY;
    message->is_truncated = message->flags & FLAG_TRUNCATED;
    message->opcode = message->flags >> 11 & 0xf;
    message->rcode = message->flags & 0xf;
    AUTO_FREE char *name = message->questions ? take_name(&reader) : NULL;
    if (name && has(&reader, NS_QFIXEDSZ)) {
        message->name = TAKE_POINTER(name);
        message->type = take_16(&reader);
        reader.at += NS_INT16SZ;
    }
    /* No server takes two questions in one message. */
    if (message->is_reply && message->questions == (message->name ? 1 : 0))
        while (message->count < MIN(message->answers, DNS_ANSWERS_MAX) &&
               take_answer(&reader, message))
            continue;
    return true;
}

void dns_message_free(struct dns_message *message)
{
    VEC_FOREACH (record, message) {
        free(record->name);
        free(record->rest);
    }
    free(message->name);
    VEC_FREE(message);
}

struct short_text dns_record_type_name(uint16_t type)
{
    static const char *const names[] = {
        [1] = "A",      [2] = "NS",      [5] = "CNAME", [6] = "SOA",    [12] = "PTR",
        [13] = "HINFO", [15] = "MX",     [16] = "TXT",  [28] = "AAAA",  [33] = "SRV",
        [35] = "NAPTR", [39] = "DNAME",  [43] = "DS",   [44] = "SSHFP", [46] = "RRSIG",
        [47] = "NSEC",  [48] = "DNSKEY", [52] = "TLSA", [64] = "SVCB",  [65] = "HTTPS",
        [251] = "IXFR", [252] = "AXFR",  [255] = "ANY", [257] = "CAA",
    };
    return type < ARRAY_LENGTH(names) && names[type] ? short_text_of("%s", names[type])
                                                     : short_text_of("TYPE%u", type);
}

static const struct {
    const char *standard, *tcpdumps;
} rcodes[] = {
    {"NOERROR", ""},           {"FORMERR", " FormErr"}, {"SERVFAIL", " ServFail"},
    {"NXDOMAIN", " NXDomain"}, {"NOTIMP", " NotImp"},   {"REFUSED", " Refused"},
    {"YXDOMAIN", " YXDomain"}, {"YXRRSET", " YXRRSet"}, {"NXRRSET", " NXRRSet"},
    {"NOTAUTH", " NotAuth"},   {"NOTZONE", " NotZone"},
};

struct short_text dns_rcode_name(uint8_t rcode)
{
    return rcode < ARRAY_LENGTH(rcodes) ? short_text_of("%s", rcodes[rcode].standard)
                                        : short_text_of("RCODE%u", rcode);
}

void dns_record_format(struct buffer *out, const struct dns_record *record, const char *dot)
{
    buffer_add_text(out, dns_record_type_name(record->type).text);
    if (record->address.family)
        buffer_printf(out, " %s", address_format(&record->address).text);
    if (record->name)
        buffer_printf(out, " %s%s", record->name, *record->name ? dot : ".");
    buffer_add_text(out, record->rest ?: "");
}

static void format_reply(struct buffer *out, const struct dns_message *message)
{
    if (message->rcode < ARRAY_LENGTH(rcodes))
        buffer_add_text(out, rcodes[message->rcode].tcpdumps);
    else
        buffer_printf(out, " Resp%u", message->rcode);
    buffer_printf(out, "%s%s%s%s", message->flags & FLAG_AUTHORITATIVE ? "*" : "",
                  message->flags & FLAG_HAS_RECURSION ? "" : "-", message->is_truncated ? "|" : "",
                  message->flags & FLAG_AUTHENTIC ? "$" : "");
    if (message->questions != 1)
        buffer_printf(out, " [%uq]", message->questions);
    buffer_printf(out, " %u/%u/%u", message->answers, message->authorities, message->additionals);
    VEC_FOREACH (record, message) {
        buffer_add_text(out, record == message->items ? " " : ", ");
        dns_record_format(out, record, ".");
    }
}

static void format_query(struct buffer *out, const struct dns_message *message)
{
    buffer_printf(out, "%s%s", message->flags & FLAG_WANTS_RECURSION ? "+" : "",
                  message->flags & FLAG_UNCHECKED ? "%" : "");
    if (message->answers)
        buffer_printf(out, " [%ua]", message->answers);
    if (message->questions != 1)
        buffer_printf(out, " [%uq]", message->questions);
    if (message->authorities)
        buffer_printf(out, " [%un]", message->authorities);
    if (message->additionals)
        buffer_printf(out, " [%uau]", message->additionals);
    if (message->name)
        buffer_printf(out, " %s? %s.", dns_record_type_name(message->type).text, message->name);
}

void dns_message_format(struct buffer *out, const struct dns_message *message)
{
    buffer_printf(out, "%u", message->id);
    if (message->opcode == ns_o_notify || message->opcode == ns_o_update)
        buffer_add_text(out, message->opcode == ns_o_notify ? " notify" : " update");
    else if (message->opcode)
        buffer_printf(out, " op%u", message->opcode);
    (message->is_reply ? format_reply : format_query)(out, message);
    if ((message->questions && !message->name) ||
        (message->is_reply && message->count < message->answers))
        buffer_add_text(out, " [|domain]");
}

bool dns_is_dockers_resolver(const struct ip_address *address)
{
    return address->family == AF_INET && memcmp(address->bytes, (uint8_t[]){127, 0, 0, 11}, 4) == 0;
}

bool dns_packet_read(const struct packet_headers *headers, struct dns_message *message)
{
    *message = (struct dns_message){0};
    if (headers->kind < PACKET_UDP ||
        (headers->source.port != DNS_PORT && headers->destination.port != DNS_PORT &&
         !dns_is_dockers_resolver(&headers->destination.address)))
        return false;
    struct reader reader = {headers->payload, headers->captured_length, 0};
    if (headers->kind == PACKET_UDP)
        return dns_message_read(reader.bytes, reader.length, message);
    /* Only its length tells a segment that holds a message from the middle of one. */
    if (!has(&reader, DNS_LENGTH_SIZE) ||
        take_16(&reader) != headers->payload_length - DNS_LENGTH_SIZE)
        return false;
    return dns_message_read(reader.bytes + reader.at, reader.length - reader.at, message);
}
