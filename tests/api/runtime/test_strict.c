/* What XISHU_STRICT asks of every acl* operator. Each one's own tests have the rest. */
#include "support/acl_calls.h"

static void every_array_must_come_from_the_device(void **state)
{
    struct acl_options options = {.device_scalars = true};
    assert_ok(aclrtCreateStream(&options.stream));
    for (int number = 0; number < ACL_OPERATORS; number++) {
        set_strict(true);
        options.array_on_host = 0;
        const struct acl_outcome on_device = run_acl_operator(number, options);
        assert_ok(on_device.status);
        assert_true(on_device.right && on_device.arrays >= 3);

        while (++options.array_on_host <= on_device.arrays) {
            set_strict(true);
            const struct acl_outcome strict = run_acl_operator(number, options);
            if (!strict.status || !strict.right ||
                !strstr(aclGetRecentErrMsg(), "is not memory from aclrtMalloc"))
                fail_msg("%s with array %d on the host: status %d, \"%s\"", strict.name,
                         options.array_on_host, strict.status, aclGetRecentErrMsg());

            set_strict(false);
            const struct acl_outcome lenient = run_acl_operator(number, options);
            assert_ok(lenient.status);
            assert_true(lenient.right);
        }
    }
    assert_ok(aclrtDestroyStream(options.stream));
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(every_array_must_come_from_the_device)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
