#include "device/driver/cache.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "runtime/memory.h"

enum { LARGEST_PROGRAM = 1 << 28 };

/* The key and the binary follow. */
struct header {
    uint64_t key_bytes, bytes, checksum;
};

static uint64_t checksum_of(const void *data, size_t bytes)
{
    return crc32_z(0, data, bytes);
}

static bool path_of(const char *key, char path[PATH_MAX])
{
    static const char *const places[][2] = {
        {"XISHU_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/xishu"}, {"HOME", "/.cache/xishu"}};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *folder = secure_getenv(places[i][0]);
        if (folder && *folder)
            return snprintf(path, PATH_MAX, "%s%s/%08x.program", folder, places[i][1],
                            (unsigned)checksum_of(key, strlen(key))) < PATH_MAX;
    }
    return false;
}

void *xs_cached_program(const char *key, size_t *bytes)
{
    char path[PATH_MAX];
    FILE *file = path_of(key, path) ? fopen(path, "rbe") : NULL;
    if (!file)
        return NULL;
    struct header h;
    struct stat about;
    char *text = NULL;
    /* It is code, so another user's is never run. */
    if (fstat(fileno(file), &about) == 0 && about.st_uid == geteuid() &&
        fread(&h, sizeof h, 1, file) == 1 && h.key_bytes == strlen(key) &&
        h.bytes <= LARGEST_PROGRAM)
        text = xs_alloc(1, h.key_bytes + h.bytes);
    const bool good = text && fread(text, h.key_bytes + h.bytes, 1, file) == 1 &&
                      memcmp(text, key, h.key_bytes) == 0 &&
                      checksum_of(text + h.key_bytes, h.bytes) == h.checksum;
    fclose(file);
    if (!good) {
        xs_free(text);
        return NULL;
    }
    *bytes = h.bytes;
    return memmove(text, text + h.key_bytes, h.bytes);
}

static void make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

void xs_cache_program(const char *key, const void *binary, size_t bytes)
{
    char path[PATH_MAX], draft[PATH_MAX + 8];
    if (!path_of(key, path))
        return;
    make_folders(path);
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    const int descriptor = mkstemp(draft);
    if (descriptor < 0)
        return;
    const struct header h = {strlen(key), bytes, checksum_of(binary, bytes)};
    const bool written = write(descriptor, &h, sizeof h) == sizeof h &&
                         write(descriptor, key, h.key_bytes) == (ssize_t)h.key_bytes &&
                         write(descriptor, binary, bytes) == (ssize_t)bytes;
    /* Two processes may race to rename, and either one's file is right. */
    if (close(descriptor) != 0 || !written || rename(draft, path) != 0)
        unlink(draft);
}
