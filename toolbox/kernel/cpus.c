#include "kernel/cpus.h"

#include "base/text.h"
#include "kernel/inroot.h"

/* Eight times the largest NR_CPUS that Linux can be built with. */
enum {
    CPU_NUMBER_MAX = 65535
};

static int scan_ranges(const char *text, struct cpu_list *cpus)
{
    for (uint64_t next = 0; *text && *text != '\n';) {
        uint64_t first, last;
        if ((cpus->count > 0 && *text++ != ',') || scan_u64(&text, &first) < 0)
            return -EBADMSG;
        last = first;
        if (*text == '-' && (text++, scan_u64(&text, &last) < 0))
            return -EBADMSG;
        if (first < next || last < first || last > CPU_NUMBER_MAX)
            return -EBADMSG;
        for (next = first; next <= last; next++)
            VEC_PUSH(cpus, (int)next);
    }
    return 0;
}

int cpu_list_parse(const char *text, struct cpu_list *cpus)
{
    *cpus = (struct cpu_list){0};
    int result = scan_ranges(text, cpus);
    if (result < 0)
        cpu_list_free(cpus);
    return result;
}

int cpu_list_read(int root_fd, const char *path, struct cpu_list *cpus, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    int result =
        inroot_read(root_fd, path, SMALL_FILE_MAX, &text) ?: cpu_list_parse(text.data, cpus);
    return result < 0 ? error_system(err, result, "cannot read %s", path) : 0;
}

int cpu_list_read_online(int root_fd, struct cpu_list *cpus, struct error *err)
{
    return cpu_list_read(root_fd, "/sys/devices/system/cpu/online", cpus, err);
}

static int compare_cpus(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

bool cpu_list_contains(const struct cpu_list *cpus, int cpu)
{
    return VEC_SEARCH(cpus, &cpu, compare_cpus) != NULL;
}

void cpu_list_free(struct cpu_list *cpus)
{
    VEC_FREE(cpus);
}
