#include "unit.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "container/match.h"
#include "runtime/docker/docker.h"
#include "runtime/top_cgroup.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static const char CONFIG[] =
    "{\"Name\":\"/api\",\"Path\":\"/app\",\"Args\":[\"-v\"],\"RestartCount\":2,\"State\":{"
    "\"Running\":true,\"Restarting\":true,\"ExitCode\":3,\"StartedAt\":\"0001-01-01T00:00:00Z\","
    "\"FinishedAt\":\"1970-01-01T00:00:02.5Z\"},\"Config\":{\"ExposedPorts\":{\"80/tcp\":{}}}}";

static bool is_top(const char *path, const char *expected)
{
    struct cgroup_layout layout = {.mounts[CGROUP_CPU] = {.point = (char[]){"/sys/fs/cgroup"}}};
    AUTO(cgroup_paths_free) struct cgroup_paths paths = {.of[CGROUP_CPU] = xstrdup(path)};
    top_cgroups_find(&layout, &(struct container){.id = (char[]){ID}}, &paths);
    return strcmp(paths.of[CGROUP_CPU] ?: "", expected) == 0;
}

UNIT_TEST(the_top_cgroup_is_never_a_look_alike)
{
    assert_true(is_top("/m.slice/libpod-" ID ".scope/container", "/m.slice/libpod-" ID ".scope"));
    assert_true(is_top("/docker/" ID "/docker/" ID, "/docker/" ID));
    assert_true(is_top("/m.slice/libpod-conmon-" ID ".scope", ""));
    assert_true(is_top("/system.slice/var-lib-" ID "-shm.mount", ""));
}

static enum match match_of(const char *spec, const struct container *container)
{
    struct query query = query_parse(spec);
    return query_match(&query, container);
}

UNIT_TEST(a_pod_never_means_its_pause_container)
{
    json_auto_t *labels = json_pack("{ssssss}", "io.kubernetes.cri.sandbox-name", "web",
                                    "io.kubernetes.cri.sandbox-namespace", "shop",
                                    "io.kubernetes.cri.container-type", "sandbox");
    AUTO(container_free) struct container pause = {.runtime = "containerd"};
    container_take_pod(&pause, POD_OF_CONTAINERD, labels);
    assert_int_equal(match_of("web", &pause), MATCH_NONE);
    assert_int_equal(match_of("shop/web", &pause), MATCH_NONE);
    assert_int_equal(match_of("shop/web/POD", &pause), MATCH_NAME);
    assert_int_equal(match_of("docker:web/POD", &pause), MATCH_NONE);
}

UNIT_TEST(a_docker_record_gives_its_history)
{
    json_auto_t *config = json_loads(CONFIG, 0, NULL);
    AUTO(container_free) struct container container = {0};
    assert_true(docker_parse_container(config, ID, &container));
    assert_int_equal(container.state, CONTAINER_RESTARTING);
    assert_string_equal(container.command, "/app -v");
    assert_unknown(container.started_usec);
    assert_figure(container.finished_usec, 2500000);
    assert_figure(container.exit_status, 3);
}

UNIT_TEST(damaged_records_stay_within_bounds)
{
    uint64_t seed = 4;
    AUTO_BUFFER struct buffer text = {0};
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        random_damage(&seed, CONFIG, &text);
        json_auto_t *config = state_json_parse(&text);
        AUTO(container_free) struct container container = {0};
        if (docker_parse_container(config, ID, &container))
            assert_true(container.name && container.host_pid >= 0);
    }
}
