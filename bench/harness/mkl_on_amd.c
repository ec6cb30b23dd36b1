/* On AMD, MKL loads code that is two or three times slower unless the program exports these. The
 * Python suites preload them, for the MKL inside PyTorch. */
typedef int cpu_test(void);
cpu_test mkl_serv_intel_cpu_true;
cpu_test *mkl_serv_get_cpu_true(void);

int mkl_serv_intel_cpu_true(void)
{
    return 1;
}

cpu_test *mkl_serv_get_cpu_true(void)
{
    return mkl_serv_intel_cpu_true;
}
