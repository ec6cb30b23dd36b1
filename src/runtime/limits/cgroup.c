#include "runtime/limits/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The group's path counts from the top of its hierarchy, and not from where that is mounted. */
struct group {
    int version;
    char path[PATH_MAX];
};

struct mount {
    int version; /* 0 for any other file system. */
    char *top;   /* The group that appears at `point`. */
    char *point, *options;
};

static FILE *open_own(const char *root, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/proc/self/%s", root, name);
    return fopen(path, "re");
}

static bool is_listed(const char *word, char *comma_separated)
{
    for (const char *item; (item = strsep(&comma_separated, ","));)
        if (strcmp(item, word) == 0)
            return true;
    return false;
}

/* Lines are "4:cpu,cpuacct:/path" in version 1 and "0::/path" in version 2. A system may have
 * both, and version 2 then has only the controllers that version 1 leaves. */
static bool find_group(const char *root, const char *controller, struct group *group)
{
    FILE *file = open_own(root, "cgroup");
    char *line = NULL;
    size_t capacity = 0;
    if (!file)
        return false;
    group->version = 0;
    while (group->version != 1 && getline(&line, &capacity, file) > 0) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        const char *path = strsep(&rest, "\n");
        if (!path)
            continue;
        const int version = *controllers ? 1 : 2;
        if (version == 2 || is_listed(controller, controllers)) {
            group->version = version;
            snprintf(group->path, sizeof group->path, "%s", path);
        }
    }
    free(line);
    fclose(file);
    return group->version != 0;
}

/* The kernel writes a space as \040, and a backslash as \134. */
static char *unescape(char *text)
{
    char *to = text;
    for (const char *from = text; *from;)
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to++ = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 4;
        } else {
            *to++ = *from++;
        }
    *to = '\0';
    return text;
}

/* A line is "id parent device top point flags [tags] - type source options". */
static struct mount parse_mount(char *line)
{
    char *tail = strstr(line, " - "), *fields[5];
    if (!tail)
        return (struct mount){0};
    *tail = '\0';
    tail += strlen(" - ");
    for (int i = 0; i < 5; i++)
        fields[i] = strsep(&line, " ");
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    char *options = strsep(&tail, "\n");
    if (!fields[4] || !options)
        return (struct mount){0};
    const int version = strcmp(type, "cgroup") == 0 ? 1 : strcmp(type, "cgroup2") == 0 ? 2 : 0;
    return (struct mount){version, unescape(fields[3]), unescape(fields[4]), options};
}

static bool starts_with_folder(const char *path, const char *folder)
{
    const size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

/* The rest of `path` after `top`; NULL if it lies elsewhere. A group outside the process's
 * namespace starts with "/..". */
static const char *path_below(const char *top, const char *path)
{
    if (strcmp(top, path) == 0)
        return "";
    if (strcmp(top, "/") == 0)
        top = "";
    if (!starts_with_folder(path, top))
        return NULL;
    path += strlen(top);
    return starts_with_folder(path, "/..") ? NULL : path;
}

static void climb(const char *root, const struct mount *mount, const char *path,
                  xs_cgroup_visitor *visit, void *context)
{
    const char *below = path_below(mount->top, path);
    char folder[PATH_MAX];
    if (!below || snprintf(folder, sizeof folder, "%s%s%s", root, mount->point, below) >= PATH_MAX)
        return;
    char *const inside = folder + strlen(root) + strlen(mount->point);
    for (char *end = inside + strlen(inside); end; end = strrchr(inside, '/')) {
        *end = '\0';
        visit(context, folder, mount->version);
    }
}

void xs_visit_cgroups(const char *root, const char *controller, xs_cgroup_visitor *visit,
                      void *context)
{
    struct group group;
    FILE *mounts = find_group(root, controller, &group) ? open_own(root, "mountinfo") : NULL;
    char *line = NULL;
    size_t capacity = 0;
    if (!mounts)
        return;
    while (getline(&line, &capacity, mounts) > 0) {
        const struct mount mount = parse_mount(line);
        if (mount.version && mount.version == group.version &&
            (mount.version == 2 || is_listed(controller, mount.options)))
            climb(root, &mount, group.path, visit, context);
    }
    free(line);
    fclose(mounts);
}
