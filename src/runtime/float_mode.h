/* A thread's floating-point mode: how it rounds, and whether it flushes subnormals to zero. Work
 * that moves to another thread takes its caller's mode along, or its bits would depend on where it
 * ran. */
#ifndef XS_RUNTIME_FLOAT_MODE_H
#define XS_RUNTIME_FLOAT_MODE_H

#include <fenv.h>

/* The whole environment is slower to copy, but musl has nothing smaller. */
#ifdef FE_DFL_MODE
typedef femode_t xs_float_mode;
#define xs_get_float_mode fegetmode
#define xs_set_float_mode fesetmode
#else
typedef fenv_t xs_float_mode;
#define xs_get_float_mode fegetenv
#define xs_set_float_mode fesetenv
#endif

#endif
