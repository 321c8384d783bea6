#include "unit.h"

#include "sample/cgroup_label.h"

#define ID "a9fc3f1cad22522eb44d89a25d1e84b89f3db5361d40f9a3307dbfc5b224d24d"

UNIT_TEST(cgroups_get_short_labels)
{
    static const char *const cases[][2] = {
        {"/kubepods/burstable/pod0f3c1a52-7d1e-4b8a-9c55-2e6f7a8b9c0d", "pod"},
        {"/kubepods.slice/kubepods-pod0f3c1a52_7d1e_4b8a_9c55_2e6f7a8b9c0d.slice", "pod"},
        {"/machine.slice/machine-libpod_pod_" ID ".slice", "pod"},
        {"/kubepods.slice/kubepods-burstable.slice", "kubepods-burstable.slice"},
        {"/system.slice/podman.service", "podman.service"},
        {"/system.slice/docker-" ID ".scope", "docker-a9fc3f1cad22.scope"},
        {"/a/kubelet-kubepods-besteffort-overnight-jobs.slice",
         "...pods-besteffort-overnight-jobs.slice"},
        {"/", "/"},
        {"/docker/api", "container"},
        {"/docker/api/init", "container"},
        {"/docker/api2", "api2"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        assert_string_equal(cgroup_label_from(cases[i][0], "/docker/api").text, cases[i][1]);
}
