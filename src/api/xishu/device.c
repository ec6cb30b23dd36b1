#include "xishu/device.h"

#include <stdio.h>
#include <unistd.h>

#include "api/status.h"
#include "core/submit.h"
#include "runtime/registry.h"
#include "runtime/settings.h"

static xishu_device_info cpu_info(void)
{
    xishu_device_info info = {.name = "cpu",
                              .platform = "Xishu",
                              .has_fp64 = true,
                              .compute_units = xs_threads(),
                              .memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)};
    snprintf(info.model, sizeof info.model, "this processor (%s)", xs_isa_name(xs_isa()));
    return info;
}

xishu_status xishu_list_devices(xishu_device_info *devices, int capacity, int *count)
{
    REQUIRE(XISHU_RESULT, count);
    if (capacity > 0)
        REQUIRE(XISHU_RESULT, devices);
    xishu_device_info info = cpu_info();
    *count = 0;
    do {
        if (*count < capacity)
            devices[*count] = info;
    } while (xs_opencl_backend.accelerator->describe((*count)++, &info));
    return XISHU_OK;
}

static xishu_status set_device(const char *name)
{
    int choice;
    XS_TRY(xs_check_not_null(name, "name"));
    if (!xs_parse_device(name, &choice))
        return XS_FAIL(XISHU_ERROR_VALUE, "the device is '%.40s'; it must be " XS_DEVICE_NAMES,
                       name);
    const int before = xs_device_choice();
    if (choice != before &&
        (xs_any_registered(XS_DEVICE_MEMORY) || xs_any_registered(XS_ENDED_MEMORY)))
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "the device cannot change while a block from aclrtMalloc is live");
    xs_wait_for_queue();
    xs_choose_device(choice);
    const xishu_status status =
        choice == XS_CPU_DEVICE ? XISHU_OK : xs_opencl_backend.accelerator->open();
    if (status != XISHU_OK)
        xs_choose_device(before);
    return status;
}

xishu_status xishu_set_device(const char *name)
{
    return XISHU_RESULT(set_device(name));
}

static xishu_status get_device(xishu_device_info *info)
{
    XS_TRY(xs_check_not_null(info, "info"));
    XS_TRY(xs_check_environment());
    if (xs_device_choice() != XS_CPU_DEVICE)
        return xs_opencl_backend.accelerator->describe_chosen(info);
    *info = cpu_info();
    return XISHU_OK;
}

xishu_status xishu_get_device(xishu_device_info *info)
{
    return XISHU_RESULT(get_device(info));
}
