/* The path by which some clients include it. */
#include "aclnnop/aclnn_baddbmm.h"
