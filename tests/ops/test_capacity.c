/* Memory limits and CPU quotas, on mocks of /proc and /sys. */
#include <ftw.h>
#include <limits.h>
#include <sys/stat.h>

#include "runtime/limits/capacity.h"
#include "support/support.h"

#define MOCK_TEST(function) cmocka_unit_test_setup_teardown(function, make_root, remove_root)
#define UNIFIED_MOUNT "30 20 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"

enum { MACHINE = 1000 << 10, SWAP = 500 << 10 };

static char root[PATH_MAX / 2];

static void save(const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root) + 1; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_ok(fclose(file));
}

static void join(const char *groups, const char *mounts)
{
    save("proc/self/cgroup", groups);
    save("proc/self/mountinfo", mounts);
}

static int make_root(void **state)
{
    snprintf(root, sizeof root, "%s/xishu-XXXXXX", P_tmpdir);
    if (!mkdtemp(root))
        return 1;
    save("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    1000 kB\nSwapFree: 0 kB\n");
    return 0;
}

static void add_swap(void)
{
    save("proc/meminfo", "MemAvailable: 1000 kB\nSwapTotal: 900 kB\nSwapFree: 500 kB\n");
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

static int remove_root(void **state)
{
    return nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static int64_t available(void)
{
    return xs_memory_available_under(root);
}

static void without_groups_the_machine_is_the_limit(void **state)
{
    assert_int_equal(available(), MACHINE);
    add_swap();
    assert_int_equal(available(), MACHINE + SWAP);
    save("proc/meminfo", "");
    assert_int_equal(available(), INT64_MAX);
    assert_int_equal(xs_cpu_quota(root), INT_MAX);
}

static void the_ancestor_with_the_least_room_counts(void **state)
{
    join("0::/slurm/job:7/step\n", "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n" UNIFIED_MOUNT);
    save("cg/slurm/job:7/step/memory.max", "max\n");
    save("cg/slurm/other/memory.max", "1\n");
    assert_int_equal(available(), MACHINE);
    save("cg/slurm/job:7/memory.max", "5000\n");
    save("cg/slurm/job:7/memory.current", "1000\n");
    assert_int_equal(available(), 4000);
    save("cg/slurm/memory.max", "9000\n");
    save("cg/slurm/memory.current", "8000\n");
    assert_int_equal(available(), 1000);
    save("cg/memory.max", "700\n");
    assert_int_equal(available(), 700);
    save("cg/memory.current", "701\n");
    assert_int_equal(available(), 0);
}

static void cached_files_are_free_but_shared_memory_is_not(void **state)
{
    join("0::/\n", UNIFIED_MOUNT);
    save("cg/memory.max", "10000\n");
    save("cg/memory.current", "9900\n");
    save("cg/memory.stat", "anon 1000\nfile 8800\nshmem 4000\ninactive_file 4000\n"
                           "active_file 800\nslab_reclaimable 30\n");
    assert_int_equal(available(), 100 + 4830);
    save("cg/memory.current", "10\n"); /* The files are not read at one instant. */
    assert_int_equal(available(), 10000);
}

static void swap_has_a_limit_of_its_own(void **state)
{
    join("0::/a/b\n", UNIFIED_MOUNT);
    add_swap();
    save("cg/a/b/memory.max", "1000\n");
    save("cg/a/b/memory.swap.max", "max\n");
    assert_int_equal(available(), 1000 + SWAP);
    save("cg/a/memory.swap.max", "300\n");
    save("cg/a/memory.swap.current", "100\n");
    assert_int_equal(available(), 1200);
    save("cg/a/b/memory.swap.max", "0\n");
    assert_int_equal(available(), 1000);
}

static void version_1_limits_memory_and_its_sum_with_swap(void **state)
{
    join("5:cpuset:/x\n4:memory:/a/b\n0::/\n",
         UNIFIED_MOUNT "31 20 0:27 / /set rw - cgroup cgroup rw,cpuset\n"
                       "32 20 0:28 / /mem rw - cgroup cgroup rw,memory\n");
    save("set/memory.limit_in_bytes", "1\n");
    save("cg/memory.max", "1\n");
    save("mem/a/b/memory.limit_in_bytes", "9223372036854771712\n");
    assert_int_equal(available(), MACHINE);
    save("mem/a/memory.limit_in_bytes", "5000\n");
    save("mem/a/memory.usage_in_bytes", "3000\n");
    save("mem/a/memory.stat", "inactive_file 1\ntotal_inactive_file 400\ntotal_active_file 100\n");
    assert_int_equal(available(), 2500);
    add_swap();
    assert_int_equal(available(), 2500 + SWAP);
    save("mem/a/memory.memsw.limit_in_bytes", "6000\n");
    save("mem/a/memory.memsw.usage_in_bytes", "3200\n");
    assert_int_equal(available(), 3300);
}

static void a_container_mounts_only_its_own_part(void **state)
{
    join("4:memory:/docker/a b/app\n",
         "31 20 0:28 /docker/a /other rw - cgroup cgroup rw,memory\n"
         "32 20 0:28 /docker/a\\040b /my\\040mem ro master:9 - cgroup cgroup rw,memory\n");
    save("other/memory.limit_in_bytes", "1\n");
    save("memory.limit_in_bytes", "1\n");
    save("my mem/memory.stat", "hierarchical_memory_limit 8000\n");
    assert_int_equal(available(), 8000);
    save("my mem/app/memory.limit_in_bytes", "6000\n");
    assert_int_equal(available(), 6000);
}

static void what_is_malformed_or_out_of_sight_is_no_limit(void **state)
{
    save("cg/memory.max", "1\n");
    join("0::/../elsewhere\n", UNIFIED_MOUNT);
    assert_int_equal(available(), MACHINE);
    join("\n0\n0:\n", UNIFIED_MOUNT);
    assert_int_equal(available(), MACHINE);
    join("0::/\n", "\n - \n1 2 - cgroup2 none rw\n1 2 3 / /cg - cgroup2\n");
    assert_int_equal(available(), MACHINE);
}

static void the_tightest_cpu_quota_counts_and_rounds_up(void **state)
{
    join("0::/a/b\n", UNIFIED_MOUNT);
    save("cg/a/b/cpu.max", "max 100000\n");
    assert_int_equal(xs_cpu_quota(root), INT_MAX);
    save("cg/a/cpu.max", "250000 100000\n");
    assert_int_equal(xs_cpu_quota(root), 3);
    save("cg/a/b/cpu.max", "100000 50000\n");
    assert_int_equal(xs_cpu_quota(root), 2);
    save("cg/cpu.max", "1000 100000\n");
    assert_int_equal(xs_cpu_quota(root), 1);
}

static void version_1_has_a_cpu_quota_too(void **state)
{
    join("5:cpuset:/x\n3:cpuacct,cpu:/a/b\n",
         "31 20 0:27 / /set rw - cgroup cgroup rw,cpuset\n"
         "32 20 0:28 / /cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n");
    save("cpu,cpuacct/a/b/cpu.cfs_quota_us", "-1\n");
    save("cpu,cpuacct/a/b/cpu.cfs_period_us", "100000\n");
    assert_int_equal(xs_cpu_quota(root), INT_MAX);
    save("cpu,cpuacct/a/cpu.cfs_quota_us", "400000\n");
    save("cpu,cpuacct/a/cpu.cfs_period_us", "100000\n");
    assert_int_equal(xs_cpu_quota(root), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MOCK_TEST(without_groups_the_machine_is_the_limit),
        MOCK_TEST(the_ancestor_with_the_least_room_counts),
        MOCK_TEST(cached_files_are_free_but_shared_memory_is_not),
        MOCK_TEST(swap_has_a_limit_of_its_own),
        MOCK_TEST(version_1_limits_memory_and_its_sum_with_swap),
        MOCK_TEST(a_container_mounts_only_its_own_part),
        MOCK_TEST(what_is_malformed_or_out_of_sight_is_no_limit),
        MOCK_TEST(the_tightest_cpu_quota_counts_and_rounds_up),
        MOCK_TEST(version_1_has_a_cpu_quota_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
