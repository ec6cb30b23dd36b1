/* Each acl* operator as a client runs it, from aclrtMalloc to the last destroy. Nothing here
 * asserts, so any thread may call it, and any allocation may fail. */
#ifndef TESTS_ACL_CALLS_H
#define TESTS_ACL_CALLS_H

#include "support.h"

enum { ACL_OPERATORS = 20 };

struct acl_options {
    aclrtStream stream;
    bool device_scalars;
    bool forgets_to_synchronize; /* Before it reads the output. */
    int array_on_host;           /* This one, counting from 1, comes from malloc instead. */
};

struct acl_outcome {
    const char *name;
    int status; /* Of the first call that failed. */
    int arrays; /* How many were allocated. */
    bool right; /* The output is the answer, or after a failure is as it was. */
};

struct acl_outcome run_acl_operator(int number, struct acl_options options);

#endif
