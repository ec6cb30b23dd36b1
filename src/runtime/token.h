/* Numbers that tell one object from another, where addresses cannot: they get reused. */
#ifndef XS_RUNTIME_TOKEN_H
#define XS_RUNTIME_TOKEN_H

#include <stdint.h>

/* Never 0 and never repeated in this process; unlikely to match stray bytes or another process. */
uint64_t xs_new_token(void);

#endif
