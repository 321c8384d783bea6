#include "collect/net/resolver.h"

#include <limits.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/worker.h"
#include "collect/net/sockets.h"
#include "container/namespaces.h"
#include "container/root.h"
#include "kernel/inroot.h"

struct file_job {
    int root_fd;
    const char *path;
    size_t max_bytes;
};

static int read_in_worker(void *context, struct buffer *reply)
{
    const struct file_job *job = context;
    int result = inroot_read(job->root_fd, job->path, job->max_bytes, reply);
    if (result < 0)
        buffer_set_length(reply, 0);
    return result;
}

/* Returns whether the file is there. */
static int read_file(const struct target *target, struct file_job job, struct buffer *text,
                     struct error *err)
{
    int result = worker_run_one(read_in_worker, &job, target->host->timeout_usec, text);
    buffer_reserve(text, 0)[0] = '\0';
    if (result == -ENXIO)
        return error_set(err, STATUS_CANNOT_MEASURE, "%s in %s is not a regular file", job.path,
                         target->container.name);
    if (result < 0 && result != -ENOENT && result != -ENOTDIR)
        return error_system(err, result, "cannot read %s in %s", job.path, target->container.name);
    return result == 0;
}

/* With no search line, the domain of the host name serves as one. */
static int add_own_domain(const struct target *target, struct string_list *search,
                          struct error *err)
{
    AUTO_LEAVE struct namespace_visit visit = {0};
    int result = namespace_enter(target, CLONE_NEWUTS, &visit, err);
    char name[HOST_NAME_MAX + 1] = "";
    const char *dot =
        result == 0 && gethostname(name, sizeof(name)) == 0 ? strchr(name, '.') : NULL;
    if (dot && dot[1])
        string_list_add(search, dot + 1);
    return result;
}

int resolver_read_files(const struct target *target, struct resolver *resolver, struct error *err)
{
    *resolver = (struct resolver){.target = target};
    AUTO_CLOSE int root_fd = target_open_process_root(target, err);
    if (root_fd < 0)
        return root_fd;
    AUTO_BUFFER struct buffer text = {0};
    int result = read_file(target, (struct file_job){root_fd, "/etc/hosts", HOSTS_FILE_MAX},
                           &resolver->hosts, err);
    if (result >= 0)
        result = read_file(target, (struct file_job){root_fd, "/etc/resolv.conf", SMALL_FILE_MAX},
                           &text, err);
    if (result < 0)
        return result;
    resolver->has_settings_file = result;
    if (resolver_settings_parse(text.data, &resolver->settings) < 0)
        return error_set(err, STATUS_CANNOT_MEASURE,
                         "/etc/resolv.conf in %s has more than %d search domains",
                         target->container.name, SEARCH_DOMAINS_MAX);
    return 0;
}

int resolver_open(const struct target *target, struct resolver *resolver, struct error *err)
{
    int result = resolver_read_files(target, resolver, err);
    return result < 0 || resolver->settings.search.count
               ? result
               : add_own_domain(target, &resolver->settings.search, err);
}

void resolver_close(struct resolver *resolver)
{
    resolver_settings_free(&resolver->settings);
    buffer_free(&resolver->hosts);
}

static int ask_server(const struct resolver *resolver, struct dns_query *query, struct error *err)
{
    AUTO_LEAVE struct namespace_visit visit = {0};
    int result = namespace_enter(resolver->target, CLONE_NEWNET, &visit, err);
    if (result < 0)
        return result;
    result = dns_ask(query, &resolver->settings);
    return result < 0 ? error_system(err, result, "cannot set up c-ares") : 0;
}

/* Goes round the servers until one has something to say of the name. Sets the lookup's outcome. */
static int ask_servers(const struct resolver *resolver, const char *name, enum dns_type type,
                       size_t *server, struct lookup *lookup, struct error *err)
{
    const struct resolver_settings *settings = &resolver->settings;
    lookup->outcome = DNS_UNREACHABLE;
    for (size_t left = settings->attempts * settings->server_count; left > 0; left--) {
        AUTO(dns_query_free)
        struct dns_query query = {
            .name = name, .type = type, .server = &settings->servers[*server]};
        int result = ask_server(resolver, &query, err);
        if (result < 0)
            return result;
        lookup->query_count++;
        if (resolver->report)
            resolver->report(&query, resolver->context);
        lookup->outcome = MIN(lookup->outcome, query.outcome);
        VEC_FOREACH (address, &query.addresses)
            VEC_PUSH(&lookup->addresses, *address);
        if (query.outcome == DNS_ANSWERED)
            string_replace(&lookup->name, query.other_name ?: name);
        if (query.outcome <= DNS_BAD_NAME)
            break;
        *server = (*server + 1) % settings->server_count;
    }
    return 0;
}

/* A program sends both at once, so a server that is silent costs it one wait and not two. */
static int ask_both_types(const struct resolver *resolver, const char *name, struct lookup *lookup,
                          struct error *err)
{
    size_t server = 0;
    int result = ask_servers(resolver, name, DNS_A, &server, lookup, err);
    enum dns_outcome first = lookup->outcome;
    if (result < 0 || first == DNS_BAD_NAME || first >= DNS_TIMED_OUT)
        return result;
    result = ask_servers(resolver, name, DNS_AAAA, &server, lookup, err);
    /* That one type does not exist says nothing of the other, for which the server failed. */
    lookup->outcome = lookup->addresses.count ? DNS_ANSWERED : MAX(first, lookup->outcome);
    return result;
}

static int search(const struct resolver *resolver, const char *name, struct lookup *lookup,
                  struct error *err)
{
    AUTO(string_list_free) struct string_list candidates = {0};
    resolver_candidates(&resolver->settings, name, &candidates);
    bool name_exists = false;
    enum dns_outcome failure = DNS_ANSWERED;
    VEC_FOREACH (candidate, &candidates) {
        /* After a timeout glibc drops the search list, and still tries the bare name. */
        if (failure == DNS_TIMED_OUT && !text_equal(*candidate, name))
            continue;
        int result = ask_both_types(resolver, *candidate, lookup, err);
        if (result < 0 || lookup->outcome == DNS_ANSWERED || lookup->outcome == DNS_UNREACHABLE)
            return result;
        name_exists |= lookup->outcome == DNS_NO_DATA;
        if (lookup->outcome > DNS_BAD_NAME)
            failure = MAX(failure, lookup->outcome);
    }
    lookup->outcome = failure ?: name_exists ? DNS_NO_DATA : lookup->outcome;
    return 0;
}

int resolver_find_addresses(const struct resolver *resolver, const char *name,
                            struct lookup *lookup, struct error *err)
{
    *lookup = (struct lookup){0};
    hosts_find_addresses(buffer_text(&resolver->hosts), name, &lookup->addresses);
    lookup->is_from_hosts = lookup->addresses.count > 0;
    if (!lookup->is_from_hosts)
        return search(resolver, name, lookup, err);
    lookup->name = xstrdup(name);
    return 0;
}

int resolver_find_name(const struct resolver *resolver, const struct ip_address *address,
                       struct lookup *lookup, struct error *err)
{
    *lookup = (struct lookup){.name = hosts_find_name(buffer_text(&resolver->hosts), address)};
    lookup->is_from_hosts = lookup->name != NULL;
    VEC_PUSH(&lookup->addresses, *address);
    AUTO_FREE char *name = dns_reverse_name(address);
    return lookup->is_from_hosts ? 0
                                 : ask_servers(resolver, name, DNS_PTR, &(size_t){0}, lookup, err);
}

void lookup_free(struct lookup *lookup)
{
    free(TAKE_POINTER(lookup->name));
    VEC_FREE(&lookup->addresses);
}

static int find_zone(const struct target *target, const char *zone, unsigned *interface,
                     struct error *err)
{
    AUTO_LINKS struct link_list links = {0};
    int result = target_read_links(target, &links, err);
    const struct link *link = link_by_name(&links, zone);
    if (result == 0 && !link)
        return error_set(err, STATUS_FAILED, "%s has no interface named '%s'",
                         target->container.name, zone);
    *interface = link ? link->index : 0;
    return result;
}

int target_find_destination(const struct target *target, const char *host,
                            struct destination *destination, struct error *err)
{
    *destination = (struct destination){0};
    struct ip_address address;
    const char *zone = strchrnul(host, '%');
    AUTO_FREE char *bare = xstrndup(host, zone - host);
    if (address_parse(bare, &address) == 0) {
        VEC_PUSH(&destination->addresses, address);
        return *zone ? find_zone(target, zone + 1, &destination->interface, err) : 0;
    }

    AUTO(resolver_close) struct resolver resolver = {0};
    AUTO(lookup_free) struct lookup lookup = {0};
    int result = resolver_open(target, &resolver, err)
                     ?: resolver_find_addresses(&resolver, host, &lookup, err);
    if (result == 0 && lookup.outcome != DNS_ANSWERED)
        return error_set(err, STATUS_FAILED, "%s cannot resolve '%s' (%s); nslookup shows why",
                         target->container.name, host, dns_outcome_name(lookup.outcome));
    VEC_FOREACH (found, &lookup.addresses)
        VEC_PUSH(&destination->addresses, *found);
    return result;
}

void destination_free(struct destination *destination)
{
    VEC_FREE(&destination->addresses);
}
