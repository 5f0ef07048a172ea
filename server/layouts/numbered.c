#include "server/layouts/numbered.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int by_family_and_number(const void *left, const void *right)
{
    const struct numbered_file *a = left;
    const struct numbered_file *b = right;
    int order = strcmp(a->family, b->family);
    return order ? order : (a->number > b->number) - (a->number < b->number);
}

struct family *families_group(struct arena *arena, struct numbered_file *files, size_t count, size_t *out_count)
{
    struct family *families = ARENA_NEW(arena, struct family, count);
    *out_count = 0;
    if (count > 1)
        qsort(files, count, sizeof(*files), by_family_and_number);
    for (size_t i = 0; i < count; i++) {
        bool starts_family = i == 0 || !text_equal(files[i - 1].family, files[i].family);
        if (starts_family)
            families[(*out_count)++].files = &files[i];
        struct family *family = &families[*out_count - 1];
        family->count++;
        family->distinct += starts_family || files[i - 1].number != files[i].number;
        family->judged |= files[i].member->judged;
    }
    return families;
}

/* The path of the first file with another number, padded with zeros if that is. */
static json_t *path_with(const struct numbered_file *file, int64_t number)
{
    const char *path = file->member->path;
    int width = file->digits.text[0] == '0' ? (int)file->digits.length : 1;
    AUTO_FREE char *other = xasprintf("%.*s%0*" PRId64 "%s", (int)(file->digits.text - path), path, width, number,
                                      file->digits.text + file->digits.length);
    return json_from_text(other);
}

int64_t family_lacks(const struct family *family, int64_t first, int64_t total, json_t **out_paths)
{
    *out_paths = json_array();
    int64_t lacking = total;
    int64_t next = first;
    for (size_t i = 0; i <= family->count; i++) {
        bool inside = i < family->count && family->files[i].number - first < total;
        int64_t number = inside ? family->files[i].number : first + (int64_t)min_u64((uint64_t)total, INT64_MAX - 1);
        for (int64_t gap = next; gap < number && json_array_size(*out_paths) < MAX_LISTED_MISSING; gap++)
            json_array_append_new(*out_paths, path_with(family->files, gap));
        if (!inside)
            break;
        lacking -= number >= next;
        next = number >= next ? number + 1 : next;
    }
    return lacking;
}
