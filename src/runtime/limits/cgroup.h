/* Linux's control groups, through which containers, systemd and Slurm limit a process. */
#ifndef XS_RUNTIME_LIMITS_CGROUP_H
#define XS_RUNTIME_LIMITS_CGROUP_H

/* `version` is 1 or 2, which name their files differently. */
typedef void xs_cgroup_visitor(void *context, const char *folder, int version);

/* Visits this process's group for a controller such as "memory", and each of its ancestors that is
 * mounted: all their limits apply. A group that is mounted twice is visited twice.
 * `root` goes before every path, and is "" except in tests. */
void xs_visit_cgroups(const char *root, const char *controller, xs_cgroup_visitor *visit,
                      void *context);

#endif
