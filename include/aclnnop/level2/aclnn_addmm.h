/* The path by which some clients include it. */
#include "aclnnop/aclnn_addmm.h"
