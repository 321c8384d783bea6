/* Figures that span levels, on folders that hold what the kernel's cgroup files would. */
#include "unit.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/resources/cpu.h"
#include "kernel/resources/memory.h"
#include "kernel/resources/pids.h"

/* Holds /pod/app/inner, and the chain of /pod/app. */
struct tree {
    struct cgroup_mount mount;
    struct cgroup_chain chain;
};

static void put(const struct tree *tree, const char *path, const char *text)
{
    AUTO_CLOSE int fd = file_open(tree->mount.fd, path, O_WRONLY | O_CREAT | O_TRUNC);
    assert_int_equal(file_write_all(fd, text, strlen(text)), 0);
}

static void tree_make(struct tree *tree, int version, const char *options)
{
    char *point = mkdtemp(xstrdup("/tmp/cgdbg-unit-XXXXXX"));
    assert_non_null(point);
    tree->mount = (struct cgroup_mount){.version = version,
                                        .fd = file_open(AT_FDCWD, point, O_PATH),
                                        .point = point,
                                        .root = xstrdup("/"),
                                        .options = xstrdup(options)};
    static const char *const folders[] = {".", "pod", "pod/app", "pod/app/inner"};
    for (size_t i = 0; i < ARRAY_LENGTH(folders); i++) {
        AUTO_FREE char *procs = xasprintf("%s/cgroup.procs", folders[i]);
        mkdirat(tree->mount.fd, folders[i], 0700);
        put(tree, procs, "");
    }
    assert_int_equal(cgroup_chain_open(&tree->mount, "/pod/app", NULL, &tree->chain, NULL), 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void tree_remove(struct tree *tree)
{
    cgroup_chain_close(&tree->chain);
    close(tree->mount.fd);
    nftw(tree->mount.point, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(tree->mount.point);
    free(tree->mount.root);
    free(tree->mount.options);
}

static void assert_cpuset(const struct tree *tree, const char *cpus, uint64_t count,
                          const char *set_by)
{
    struct cpuset cpuset;
    assert_int_equal(cpuset_read(&tree->chain, &cpuset, NULL), 0);
    AUTO_FREE char *found = cpuset.cpus;
    assert_string_equal(found, cpus);
    assert_figure(cpuset.count, count);
    assert_string_equal(cpuset.set_by ?: "nobody", set_by);
}

UNIT_TEST(a_cpuset_partition_has_the_cpus_that_its_ancestors_lost)
{
    AUTO(tree_remove) struct tree tree;
    tree_make(&tree, 2, "rw");
    put(&tree, "cpuset.cpus.effective", "0-7\n");
    put(&tree, "pod/cpuset.cpus.effective", "0-7\n");
    assert_cpuset(&tree, "0-7", 8, "nobody");

    put(&tree, "cpuset.cpus.effective", "0-1\n");
    put(&tree, "pod/cpuset.cpus.effective", "2-7\n");
    assert_cpuset(&tree, "2-7", 6, "/pod");
    put(&tree, "pod/app/cpuset.cpus.effective", "2-7\n");
    assert_cpuset(&tree, "2-7", 6, "/pod");
    put(&tree, "pod/cpuset.cpus.effective", "\n");
    assert_cpuset(&tree, "2-7", 6, "/pod/app");
}

UNIT_TEST(refused_forks_are_found_where_the_kernel_counts_them)
{
    AUTO(tree_remove) struct tree tree;
    tree_make(&tree, 2, "rw");
    assert_unknown(pids_refused(&tree.chain));

    /* Before Linux 6.11: in the cgroup that forked, whoever's limit it was. */
    put(&tree, "pod/pids.events", "max 0\n");
    put(&tree, "pod/app/pids.events", "max 0\n");
    put(&tree, "pod/app/inner/pids.events", "max 3\n");
    assert_figure(pids_refused(&tree.chain), 3);

    /* Since: 3 at the inner limit, 5 at the pod's, and 100 at that of another container. */
    put(&tree, "pod/app/pids.events", "max 3\n");
    put(&tree, "pod/app/pids.events.local", "max 0\n");
    put(&tree, "pod/pids.events", "max 108\n");
    put(&tree, "pod/pids.events.local", "max 5\n");
    assert_figure(pids_refused(&tree.chain), 8);

    string_replace(&tree.mount.options, "rw,pids_localevents");
    assert_figure(pids_refused(&tree.chain), 6);
}

UNIT_TEST(the_nearest_pid_limit_need_not_be_the_smallest)
{
    AUTO(tree_remove) struct tree tree;
    tree_make(&tree, 2, "rw");
    put(&tree, "pod/pids.max", "200\n");
    put(&tree, "pod/pids.current", "199\n");
    put(&tree, "pod/app/pids.max", "100\n");
    put(&tree, "pod/app/pids.current", "10\n");
    struct pids_usage pids;
    assert_int_equal(pids_read(&tree.chain, &pids, NULL), 0);
    struct tightest_limit nearest = pids_nearest_limit(&tree.chain, &pids);
    assert_figure(nearest.limit, 200);
    assert_figure(nearest.used, 199);
    assert_string_equal(nearest.set_by, "/pod");
}

UNIT_TEST(a_v1_swap_limit_that_was_met_and_never_counted_is_unknown)
{
    AUTO(tree_remove) struct tree tree;
    tree_make(&tree, 1, "rw,memory");
    const struct cgroup *own = &tree.chain.items[0];
    put(&tree, "pod/app/memory.failcnt", "0\n");
    put(&tree, "pod/app/memory.memsw.failcnt", "0\n");
    put(&tree, "pod/app/memory.memsw.limit_in_bytes", "33554432\n");
    put(&tree, "pod/app/memory.memsw.max_usage_in_bytes", "4096\n");
    assert_figure(memory_local_events(own).max, 0);
    put(&tree, "pod/app/memory.memsw.max_usage_in_bytes", "33554432\n");
    assert_unknown(memory_local_events(own).max);
    put(&tree, "pod/app/memory.memsw.failcnt", "7\n");
    assert_figure(memory_local_events(own).max, 7);
}
