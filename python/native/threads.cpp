/* Whose threads a call runs on, and how many. Calls on tensors borrow the OpenMP runtime that
 * PyTorch has loaded, whose threads would otherwise spin on the cores that Xishu's need. */
#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "binding.hpp"

namespace
{

/* GNU's interface, which LLVM's and Intel's runtimes have too. */
struct OpenMP {
    void (*parallel)(void (*body)(void *), void *context, unsigned threads, unsigned flags);
    int (*thread_number)();
    int (*setting)();
};
std::atomic<const OpenMP *> openmp;

/* Each thread that borrows gets a team of its own. So only the main thread does, and one other. */
std::atomic<bool> second_team_is_taken;

thread_local struct Caller {
    int open_scopes = 0, limit = 0;
    bool has_met_tensors = false, may_borrow = false, has_second_team = false;

    ~Caller()
    {
        if (has_second_team)
            second_team_is_taken = false;
    }
} caller;

/* GNU's runtime hangs in a forked child if the parent used it. The kernel knows of a fork that came
 * before this module was loaded; the library sees to any later one. */
bool may_be_forked()
{
    const unsigned forked_without_exec = 0x40;
    char line[512] = "";
    if (FILE *file = fopen("/proc/self/stat", "re")) {
        line[fread(line, 1, sizeof line - 1, file)] = '\0';
        fclose(file);
    }
    const char *field = strrchr(line, ')'); /* The flags come seventh after the program's name. */
    for (int i = 0; i < 7 && field; i++)
        field = strchr(field + 1, ' ');
    return !field || strtoul(field, nullptr, 10) & forked_without_exec;
}

template <typename Function> bool find(void *library, const char *name, Function &function)
{
    function = reinterpret_cast<Function>(dlsym(library, name));
    return function;
}

struct Share {
    xishu_work *work;
    void *loop;
};

void work_in_team(void *context)
{
    const auto *share = static_cast<const Share *>(context);
    share->work(share->loop, openmp.load()->thread_number());
}

bool run_on_team(void * /*host*/, int threads, xishu_work *work, void *loop)
{
    const OpenMP *runtime = openmp;
    /* A team of another size would end and restart PyTorch's threads. */
    if (!caller.open_scopes || !caller.may_borrow || !runtime || threads != runtime->setting())
        return false;
    Share share = {work, loop};
    runtime->parallel(work_in_team, &share, static_cast<unsigned>(threads), 0);
    return true;
}

int count_threads(void * /*host*/)
{
    const OpenMP *runtime = openmp;
    return runtime ? runtime->setting() : caller.limit;
}

/* What the library would use by itself. The first call comes before anything changes that. */
int initial_count()
{
    static const int count = xishu_get_num_threads();
    return count;
}

} // namespace

/* threadpoolctl tells this module from others named _core by this symbol. */
extern "C" __attribute__((visibility("default"))) const char xishu_has_threads = 1;

void notice_pytorch()
{
    static bool noticed;
    if (noticed)
        return;
    const nb::handle module = PyDict_GetItem(PyImport_GetModuleDict(), NAME("torch._C").ptr());
    const nb::object path = module ? nb::getattr(module, "__file__", nb::none()) : nb::none();
    if (path.is_none())
        return;
    noticed = true;

    static OpenMP found;
    const nb::object name = nb::module_::import_("os").attr("fsencode")(path);
    void *library = dlopen(nb::borrow<nb::bytes>(name).c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library && find(library, "GOMP_parallel", found.parallel) &&
        find(library, "omp_get_thread_num", found.thread_number) &&
        find(library, "omp_get_max_threads", found.setting))
        openmp = &found;
}

void enter_tensor_scope()
{
    if (!caller.has_met_tensors) {
        /* PyTorch hands its setting to OpenMP when each thread first asks for it. */
        TORCH("get_num_threads")();
        notice_pytorch();
        caller.has_met_tensors = true;
        caller.has_second_team = !is_main_thread() && !second_team_is_taken.exchange(true);
        caller.may_borrow = caller.has_second_team || is_main_thread();
    }
    caller.open_scopes++;
}

void leave_tensor_scope()
{
    caller.open_scopes--;
}

void bind_threads(nb::module_ &module)
{
    static const xishu_lender lender = {may_be_forked() ? nullptr : run_on_team, count_threads,
                                        nullptr};
    xishu_lend_threads(&lender);

    struct Scope {
    };
    nb::class_<Scope>(module, "_TensorScope")
        .def("__enter__", [](nb::handle) { enter_tensor_scope(); })
        .def("__exit__", [](nb::handle, const nb::args &) { leave_tensor_scope(); });
    module.attr("on_pytorch_threads") = Scope();

    module.def("get_num_threads", [] {
        notice_pytorch();
        return xishu_get_num_threads();
    });
    module.def("set_num_threads", [](int count) {
        initial_count();
        check(xishu_set_num_threads(count));
    });
    module.def("get_thread_limit", [] { return caller.limit ? caller.limit : initial_count(); });
    module.def("set_thread_limit", [](int count) {
        initial_count();
        caller.limit = count;
    });
}
