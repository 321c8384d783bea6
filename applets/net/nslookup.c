/* nslookup: a lookup as the container would make it, query by query. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/options.h"
#include "collect/net/resolver.h"
#include "output/record.h"

static const struct option_spec options[] = {
    {'w', "wait", "SECONDS", "wait this long for each reply, instead of resolv.conf's timeout"},
    {0},
};

/* Rows are written as their queries end, so the widths must be known beforehand. */
struct layout {
    struct output *out;
    int name_width, server_width;
    bool has_header;
};

static struct address_text server_text(const struct name_server *server)
{
    return server->endpoint.port == DNS_PORT ? address_format(&server->endpoint.address)
                                             : endpoint_format(&server->endpoint);
}

static void record_addresses(struct output *out, const struct address_list *addresses)
{
    record_begin_array(out, "addresses");
    VEC_FOREACH (address, addresses)
        record_field(out, NULL, value_text(address_format(address).text));
    record_end(out);
}

static void record_query(const struct dns_query *query, void *context)
{
    struct output *out = ((struct layout *)context)->out;
    record_begin_object(out, NULL);
    record_field(out, "name", value_text(query->name));
    record_field(out, "type", value_text(dns_type_name(query->type)));
    record_field(out, "server", value_text(server_text(query->server).text));
    record_field(out, "status", value_text(dns_outcome_name(query->outcome)));
    record_field(out, "elapsed_usec", value_uint(query->elapsed_usec));
    record_field(out, "canonical_name", value_optional_text(query->other_name));
    record_addresses(out, &query->addresses);
    record_end(out);
}

static void write_query(const struct dns_query *query, void *context)
{
    struct layout *layout = context;
    struct output *out = layout->out;
    if (!layout->has_header)
        output_line(out, "%-*s  TYPE  %-*s  %7s  ANSWER", layout->name_width, "QUERY",
                    layout->server_width, "SERVER", "TIME");
    layout->has_header = true;
    AUTO_BUFFER struct buffer answer = {0};
    if (query->other_name)
        buffer_printf(&answer, "%s%s", query->type == DNS_PTR ? "" : "CNAME ", query->other_name);
    VEC_FOREACH (address, &query->addresses)
        buffer_join(&answer, " ", address_format(address).text);
    if (query->outcome != DNS_ANSWERED)
        buffer_join(&answer, " ", dns_outcome_name(query->outcome));
    output_padded(out, -layout->name_width, query->name);
    output_line(out, "  %-4s  %-*s  %7s  %s", dns_type_name(query->type), layout->server_width,
                server_text(query->server).text, format_duration(query->elapsed_usec).text,
                buffer_text(&answer));
    output_flush(out, NULL);
}

static void write_settings(const struct resolver *resolver, struct layout *layout)
{
    const struct resolver_settings *settings = &resolver->settings;
    AUTO_BUFFER struct buffer servers = {0};
    AUTO_BUFFER struct buffer search = {0};
    for (size_t i = 0; i < settings->server_count; i++) {
        struct address_text server = server_text(&settings->servers[i]);
        buffer_join(&servers, " ", server.text);
        layout->server_width = MAX(layout->server_width, (int)strlen(server.text));
    }
    VEC_FOREACH (domain, &settings->search)
        buffer_join(&search, " ", *domain);
    output_line(layout->out, "Server:   %s%s", buffer_text(&servers),
                resolver->has_settings_file ? "" : " (it has no /etc/resolv.conf)");
    output_line(layout->out, "Search:   %s (ndots:%u)", search.length ? search.data : "-",
                settings->ndots);
    output_newline(layout->out);
    output_flush(layout->out, NULL);
}

static void record_settings(const struct resolver_settings *settings, struct output *out)
{
    record_begin_array(out, "servers");
    for (size_t i = 0; i < settings->server_count; i++)
        record_field(out, NULL, value_text(server_text(&settings->servers[i]).text));
    record_end(out);
    record_begin_array(out, "search");
    VEC_FOREACH (domain, &settings->search)
        record_field(out, NULL, value_text(*domain));
    record_end(out);
    record_field(out, "ndots", value_uint(settings->ndots));
}

static void write_result(const struct lookup *lookup, uint64_t elapsed_usec, struct output *out)
{
    bool is_found = lookup->outcome == DNS_ANSWERED;
    if (out->json) {
        record_field(out, "status", value_text(dns_outcome_name(lookup->outcome)));
        record_field(out, "source",
                     is_found ? value_text(lookup->is_from_hosts ? "hosts" : "dns") : NO_VALUE);
        record_field(out, "name", value_optional_text(lookup->name));
        record_addresses(out, &lookup->addresses);
        record_field(out, "elapsed_usec", value_uint(elapsed_usec));
    }
    if (!is_found)
        return;
    if (!lookup->is_from_hosts)
        output_newline(out);
    output_line(out, "Name:     %s", lookup->name);
    VEC_FOREACH (address, &lookup->addresses)
        output_line(out, "Address:  %s", address_format(address).text);
    if (lookup->is_from_hosts)
        output_line(out, "From:     /etc/hosts");
    else
        output_line(out, "From:     %zu %s in %s", lookup->query_count,
                    lookup->query_count == 1 ? "query" : "queries",
                    format_duration(elapsed_usec).text);
}

static int use_server(struct invocation *call, const char *text, struct resolver *resolver)
{
    AUTO(destination_free) struct destination destination = {0};
    struct host_and_port parts;
    if (host_and_port_parse(text, &parts) < 0)
        return usage_error(call, "SERVER is a host, or HOST:PORT, not '%s'", text);
    int result = target_find_destination(call->target, parts.host, &destination, call->err);
    if (result < 0)
        return result;
    struct name_server *server = &resolver->settings.servers[0];
    *server =
        (struct name_server){.endpoint = {destination.addresses.items[0], parts.port ?: DNS_PORT}};
    const char *zone = strchr(parts.host, '%');
    snprintf(server->interface, sizeof(server->interface), "%s", zone ? zone + 1 : "");
    resolver->settings.server_count = 1;
    resolver->has_settings_file = true;
    /* Whoever names a server wants its answer. */
    buffer_free(&resolver->hosts);
    return 0;
}

static int widest_candidate(const struct resolver_settings *settings, const char *name)
{
    enum {
        WIDTH_MAX = 80
    };
    AUTO(string_list_free) struct string_list candidates = {0};
    resolver_candidates(settings, name, &candidates);
    size_t width = strlen("QUERY");
    VEC_FOREACH (candidate, &candidates)
        width = MAX(width, strlen(*candidate));
    return MIN(width, WIDTH_MAX);
}

static int look_up(struct invocation *call, struct resolver *resolver, struct lookup *lookup)
{
    struct output *out = call->out;
    const char *name = operand_at(call, 0);
    struct ip_address address;
    AUTO_FREE char *reversed =
        address_parse(name, &address) == 0 ? dns_reverse_name(&address) : NULL;
    struct layout layout = {
        out, reversed ? (int)strlen(reversed) : widest_candidate(&resolver->settings, name),
        strlen("SERVER"), false};
    resolver->report = out->json ? record_query : write_query;
    resolver->context = &layout;
    write_settings(resolver, &layout);
    if (out->json) {
        record_begin_object(out, NULL);
        record_settings(&resolver->settings, out);
        record_begin_array(out, "queries");
    }
    uint64_t start = monotonic_usec();
    int result = reversed ? resolver_find_name(resolver, &address, lookup, call->err)
                          : resolver_find_addresses(resolver, name, lookup, call->err);
    resolver->context = NULL;
    if (out->json)
        record_end(out);
    if (result == 0)
        write_result(lookup, monotonic_usec() - start, out);
    if (out->json)
        record_end(out);
    return result;
}

static int run(struct invocation *call)
{
    AUTO(resolver_close) struct resolver resolver = {0};
    AUTO(lookup_free) struct lookup lookup = {0};
    const char *name = operand_at(call, 0);
    if (!*name)
        return usage_error(call, "NAME is empty");
    int result = resolver_open(call->target, &resolver, call->err)
                     ?: argument_duration(call, "-w", option_value(call, 'w'),
                                          &resolver.settings.timeout_usec);
    if (result == 0 && operand_at(call, 1))
        result = use_server(call, operand_at(call, 1), &resolver);
    result = result ?: look_up(call, &resolver, &lookup);
    if (result < 0 || lookup.outcome == DNS_ANSWERED)
        return result;
    return target_check_alive(call->target, call->err)
               ?: error_set(call->err, STATUS_FAILED, "%s cannot resolve '%s': %s",
                            call->target->container.name, name, dns_outcome_name(lookup.outcome));
}

DEFINE_APPLET(nslookup) = {
    .name = "nslookup",
    .group = GROUP_NET,
    .summary = "resolve a name as the container would, showing each query",
    .operands = "NAME [SERVER[:PORT]]",
    .description =
        "Looks in the container's /etc/hosts, and then asks the servers in its /etc/resolv.conf "
        "from its network namespace, by glibc's rules. Each query that `search` and `ndots` cause "
        "gets a line. With a SERVER, it asks only that one. An address is looked up in reverse.\n"
        "The status is 1 if the name does not resolve.",
    .examples = EXAMPLES({"api nslookup db", "what does it get, and after how many queries?"},
                         {"api nslookup db.prod. 10.96.0.10", "one exact name, from one server"}),
    .options = options,
    .min_operands = 1,
    .max_operands = 2,
    .namespaces = RESOLVER_NAMESPACES,
    .needs = INSPECT_CAPABILITIES,
    .run = run,
};
