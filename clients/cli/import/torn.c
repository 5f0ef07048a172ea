#include "clients/cli/import/torn.h"

#include <ctype.h>
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "common/files.h"
#include "common/names.h"

enum {
    ZIP_TAIL_BYTES = 22 + 65535
}; /* the end record, and the longest comment after it */

static const char *family_of(struct arena *arena, const char *path)
{
    char *family = arena_strdup(arena, path);
    char *end = family;
    for (const char *letter = path; *letter; letter++) {
        if (!isdigit((unsigned char)*letter))
            *end++ = *letter;
        else if (!isdigit((unsigned char)letter[1]))
            *end++ = '#';
    }
    *end = '\0';
    return family;
}

/* Reports and plots come and go, as do exports such as consolidated/. Only what a job resumes from counts. */
static bool is_state(const char *family)
{
    const char *slash = strchr(family, '/');
    if (slash && !memchr(family, '#', (size_t)(slash - family)))
        return false;
    const char *name = path_base(family);
    return survey_is_tensor_file(name) || strstr(name, "state") || strstr(name, "rank") ||
           text_ends(name, ".index.json") || text_equal(name, ".metadata") || text_equal(name, "meta.json");
}

/* Where the rank is in a path or a family, or NULL. DeepSpeed's mp_rank counts parts of the model, not processes. */
static const char *rank_in(const char *path)
{
    static const char *const markers[] = { "rank_", "rank", "_state_" };
    for (size_t i = 0; i < COUNT_OF(markers) && !text_starts(path_base(path), "mp_rank"); i++) {
        const char *marker = strstr(path, markers[i]);
        const char *rank = marker ? marker + strlen(markers[i]) : "";
        if (*rank == '#' || isdigit((unsigned char)*rank))
            return rank;
    }
    return NULL;
}

static bool is_per_rank(const char *family)
{
    return rank_in(family) || text_equal(path_base(family), "__#_#.distcp");
}

static int64_t count_in(const json_t *shape, const char *family)
{
    return json_integer_value(json_object_get(shape, family));
}

json_t *torn_shape(struct arena *arena, const struct local_files *files)
{
    json_t *shape = arena_json(arena, json_object());
    for (size_t i = 0; i < files->count; i++) {
        const char *family = family_of(arena, files->items[i].path);
        if (is_state(family))
            json_object_set_new(shape, family, json_integer(count_in(shape, family) + 1));
    }
    return shape;
}

static bool read_at(int fd, uint64_t offset, void *out, size_t length)
{
    AUTO_ERR struct err err = { 0 };
    return file_read_at(fd, offset, out, length, &err) == RC_OK;
}

static bool zip_is_cut(int fd, uint64_t size)
{
    size_t length = min_u64(size, ZIP_TAIL_BYTES);
    AUTO_FREE char *tail = xmalloc(length);
    return read_at(fd, size - length, tail, length) && !memmem(tail, length, "PK\5\6", 4);
}

static bool safetensors_is_cut(int fd, uint64_t size, uint64_t header_bytes)
{
    if (header_bytes > 100 * MIB)
        return false; /* not the format: the server judges it */
    if (header_bytes > size - 8)
        return true;
    AUTO_ARENA struct arena *arena = arena_new();
    char *text = arena_alloc(arena, header_bytes + 1, 1);
    json_t *header = read_at(fd, 8, text, header_bytes) ? json_parse_stored(arena, text) : NULL;
    const char *name = NULL;
    json_t *tensor = NULL;
    json_object_foreach (header, name, tensor)
        if ((uint64_t)json_integer_value(json_array_get(json_object_get(tensor, "data_offsets"), 1)) >
            size - 8 - header_bytes)
            return true;
    return false;
}

/* Reads only a file's two ends, which spares sending gigabytes to learn that the writer died. */
static bool file_is_cut(const struct local_file *file)
{
    AUTO_ERR struct err err = { 0 };
    AUTO_FD int fd = -1;
    uint64_t start = 0;
    if (file->size < sizeof start || local_open(file, &fd, &err) || !read_at(fd, 0, &start, sizeof start))
        return false;
    if (text_ends(file->path, ".safetensors"))
        return safetensors_is_cut(fd, file->size, le64toh(start));
    return memcmp(&start, "PK\3\4", 4) == 0 && zip_is_cut(fd, file->size);
}

static const char *file_problem(struct arena *arena, const struct local_file *file)
{
    bool tensors = survey_is_tensor_file(file->path);
    if (survey_is_temporary(path_base(file->path)))
        return "is a temporary file";
    if (tensors && !file->size && !text_ends(file->path, ".distcp")) /* a rank may have nothing to write */
        return "is empty";
    if (tensors && file_is_cut(file))
        return "is cut short";
    AUTO_ARENA struct arena *scratch = arena_new();
    if (text_ends(file->path, ".json") && is_state(family_of(arena, file->path)) &&
        !survey_read_json(scratch, file->place))
        return "is not valid JSON";
    return NULL;
}

/* Files that begin alike up to their rank (prank_#_checkpoint.pt, prank_#_optimizer.pt) cover the same ranks. */
static const char *uneven_ranks(struct arena *arena, json_t *shape)
{
    const char *family = NULL;
    const char *other = NULL;
    json_t *count = NULL;
    json_t *other_count = NULL;
    json_object_foreach (shape, family, count) {
        const char *rank = survey_is_tensor_file(family) ? rank_in(family) : NULL;
        json_object_foreach (shape, other, other_count)
            if (rank && strncmp(family, other, (size_t)(rank - family) + 1) == 0 &&
                json_integer_value(count) < json_integer_value(other_count))
                return arena_printf(arena, "it has %lld of %s but %lld of %s", json_integer_value(count), family,
                                    json_integer_value(other_count), other);
    }
    return NULL;
}

/* The highest rank of a family cannot reach the number of its files. */
static const char *rank_gap(struct arena *arena, const struct local_files *files, const json_t *shape)
{
    for (size_t i = 0; i < files->count; i++) {
        const char *path = files->items[i].path;
        const char *rank = rank_in(path);
        int64_t count = count_in(shape, family_of(arena, path));
        if (count && rank && strtoll(rank, NULL, 10) >= count)
            return arena_printf(arena, "it has %s but lacks a lower rank", path);
    }
    return NULL;
}

const char *torn_by_itself(struct arena *arena, const struct candidate *candidate)
{
    const struct local_files *files = &candidate->files;
    if (!files->count)
        return "it is empty";
    for (size_t i = 0; i < files->count; i++) {
        const char *problem = file_problem(arena, &files->items[i]);
        if (problem)
            return arena_printf(arena, "%s %s", files->items[i].path, problem);
    }
    if (!candidate->is_folder)
        return NULL;
    json_t *shape = torn_shape(arena, files);
    /* Each of these is the last file that its writer makes. */
    if (count_in(shape, "__#_#.distcp") && !count_in(shape, ".metadata"))
        return "it has shards but no .metadata";
    if (text_starts(candidate->name, "checkpoint-") && !count_in(shape, "trainer_state.json") &&
        (count_in(shape, "training_args.bin") || (local_find(files, "config.json") && count_in(shape, "optimizer.pt"))))
        return "it has no trainer_state.json";
    const char *gap = rank_gap(arena, files, shape);
    return gap ? gap : uneven_ranks(arena, shape);
}

/* A job may be restarted on more ranks, or begin to save another file, so a later checkpoint alone proves little.
 * Fewer ranks than before is never taken on trust. */
static int64_t count_expected(const struct neighbours *neighbours, const char *family, int64_t count)
{
    int64_t before = count_in(neighbours->before, family);
    int64_t next = count_in(neighbours->after[0], family);
    if (neighbours->ranks && is_per_rank(family))
        return neighbours->ranks;
    if (!neighbours->before) {
        int64_t later = neighbours->after[1] ? count_in(neighbours->after[1], family) : next;
        return (int64_t)(is_per_rank(family) ? max_u64 : min_u64)((uint64_t)next, (uint64_t)later);
    }
    return count > before && is_per_rank(family) ? next : before;
}

const char *torn_beside(struct arena *arena, const struct candidate *candidate, const struct neighbours *neighbours)
{
    json_t *shape = torn_shape(arena, &candidate->files);
    const json_t *reference = neighbours->before ? neighbours->before : neighbours->after[0];
    AUTO_JSON json_t *families = json_copy(shape);
    if (candidate->is_folder || json_object_size(reference) > 1 ||
        count_in(reference, family_of(arena, candidate->source)))
        json_object_update(families, (json_t *)reference);

    const char *family = NULL;
    json_t *unused = NULL;
    json_object_foreach (families, family, unused) {
        int64_t count = count_in(shape, family);
        int64_t expected = count_expected(neighbours, family, count);
        if (count >= expected)
            continue;
        if (neighbours->ranks && is_per_rank(family))
            return arena_printf(arena, "it has %lld of %s, not %lld", (long long)count, family, (long long)expected);
        if (!count)
            return arena_printf(arena, "it lacks %s, which its neighbours have", family);
        return arena_printf(arena, "it has %lld of %s where its neighbours have %lld", (long long)count, family,
                            (long long)expected);
    }
    return NULL;
}
