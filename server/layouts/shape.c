/* A checkpoint's shape: the little that is needed to tell whether a later one has lost something. It is stored with the
 * checkpoint, so add members and never rename them.
 *
 *   size, files   in all
 *   tensors       true if any has elements, or may have
 *   unread        true if some file's tensors are not known, so that it may have any role
 *   ranks         {"file", "ranks"} of the family with the most
 *   roles         the same for each role that it has
 *   families      for the weights and the optimizer, from the name of each file, with # for its numbers, to whether it
 *                 is a main one
 *   reported      how many ranks committed it, if they did so one by one
 *   flaws         the signs that it is unfinished, from their kind to a message */
#include <ctype.h>
#include <string.h>

#include "common/names.h"
#include "server/formats/words.h"
#include "server/layouts/set.h"

enum {
    MAX_FAMILIES = 32
};

static json_t *holder(const char *file, size_t ranks)
{
    return json_pack("{s:o, s:I}", "file", json_from_text(file), "ranks", (json_int_t)ranks);
}

static bool is_named_as_copy(const char *path)
{
    return words_occur("ema swa avg best merged export fp16 bf16 half quantized", path, strlen(path));
}

/* A job that trains several networks resumes from all of them. */
static bool is_one_of_several_networks(const char *path)
{
    return !strchr(path, '/') &&
           words_occur(NETWORK_WORDS " student teacher unet vae backbone head", path, strlen(path));
}

/* Higher is likelier to be what a job resumes from, and not an export, an average or a side table. */
static int64_t prominence(const struct member *member, enum file_role role)
{
    int64_t depth = 0;
    for (const char *at = member->path; (at = strchr(at, '/')); at++)
        depth++;
    bool is_model = file_name_role(member->path) == TENSOR_WEIGHT && !is_named_as_copy(member->path);
    return (member->named_role == role ? 1 << 20 : 0) - 4 * depth + (is_model && member->named_role != role ? 2 : 0) +
           member->plain_weights;
}

static json_t *find_families(const struct member *members, size_t count, enum file_role role)
{
    json_t *families = json_object();
    int64_t highest = INT64_MIN;
    for (const struct member *member = members; member < members + count; member++)
        if (member->roles >> role & 1 && prominence(member, role) > highest)
            highest = prominence(member, role);
    bool has_shards = false;
    for (const struct member *member = members; member < members + count && role == ROLE_WEIGHTS; member++)
        has_shards |= member->roles >> role & 1 && strstr(member->path, "-of-") && !strchr(member->path, '/');
    AUTO_BUF struct buf name = { 0 };
    for (const struct member *member = members; member < members + count; member++) {
        /* Shards cannot be loaded without their index, which is written after them. */
        bool is_index = has_shards && !strchr(member->path, '/') && text_ends(member->path, ".index.json");
        if (!(member->roles >> role & 1) && !is_index)
            continue;
        buf_truncate(&name, 0);
        for (const char *at = member->path; *at; at++)
            if (!isdigit((unsigned char)*at) || !isdigit((unsigned char)at[1]))
                buf_putc(&name, (char)(isdigit((unsigned char)*at) ? '#' : *at));
        /* Files that are alike only in holding tensors may each come and go. */
        bool is_main = prominence(member, role) == highest &&
                       (member->named_role == role ||
                        (file_name_role(member->path) == TENSOR_WEIGHT && !is_named_as_copy(member->path)));
        if (role == ROLE_WEIGHTS && !is_named_as_copy(member->path))
            is_main |= is_index || is_one_of_several_networks(member->path) ||
                       (member->plain_weights && prominence(member, role) == highest);
        if (!json_is_true(json_object_get(families, buf_text(&name))))
            json_object_set_new(families, buf_text(&name), json_boolean(is_main));
        if (json_object_size(families) > MAX_FAMILIES) { /* named at random, as Orbax's are */
            json_object_clear(families);
            break;
        }
    }
    return families;
}

json_t *shape_new(struct arena *arena, const struct member *members, size_t count)
{
    json_t *roles = json_object();
    uint64_t size = 0;
    bool tensors = false;
    bool unread = false;
    for (const struct member *member = members; member < members + count; member++) {
        size += member->size;
        tensors |= member->has_tensors;
        unread |= member->unread;
        for (enum file_role role = 0; role < ROLE_COUNT; role++)
            if (member->roles >> role & 1 && !json_object_get(roles, file_role_name(role)))
                json_object_set_new(roles, file_role_name(role), holder(member->path, 1));
    }
    json_t *families = json_object();
    for (enum file_role role = 0; role <= ROLE_OPTIMIZER; role++)
        json_object_set_new(families, file_role_name(role), find_families(members, count, role));
    return arena_json(arena, json_pack("{s:I, s:I, s:b, s:b, s:o, s:o, s:{}}", "size", (json_int_t)size, "files",
                                       (json_int_t)count, "tensors", tensors, "unread", unread, "roles", roles,
                                       "families", families, "flaws"));
}

static json_int_t number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void keep_most(json_t *object, const char *key, const char *family, size_t ranks)
{
    if ((json_int_t)ranks > number(json_object_get(object, key), "ranks"))
        json_object_set_new(object, key, holder(family, ranks));
}

void shape_note_ranks(json_t *shape, unsigned roles, const char *family, size_t ranks)
{
    keep_most(shape, "ranks", family, ranks);
    for (enum file_role role = 0; role < ROLE_COUNT; role++)
        if (roles >> role & 1)
            keep_most(json_object_get(shape, "roles"), file_role_name(role), family, ranks);
}

static const char *fewer_ranks(struct arena *arena, const json_t *has, const json_t *had, const char *other_has)
{
    json_int_t ranks = has ? number(has, "ranks") : 1;
    if (ranks >= number(had, "ranks"))
        return NULL;
    if (!has)
        return arena_printf(arena, "it is from one rank, where %s %lld of %s", other_has, number(had, "ranks"),
                            json_member_text(had, "file"));
    return arena_printf(arena, "it has %lld of %s where %s %lld", ranks, json_member_text(had, "file"), other_has,
                        number(had, "ranks"));
}

/* The lesser roles are known mostly by names, and a file that was only renamed is no loss. A file that could not be
 * read may hold the optimizer too. */
static bool absence_counts(enum file_role role, const json_t *shape, const json_t *before)
{
    return role == ROLE_WEIGHTS || number(shape, "files") < number(before, "files") ||
           (role == ROLE_OPTIMIZER && !json_is_true(json_object_get(shape, "unread")));
}

/* A main file of the role that is gone, with no new one in its place. Others of the role, such as a second network's,
 * do not make up for it. */
static const char *find_lost_file(enum file_role role, const json_t *shape, const json_t *before)
{
    json_t *has = json_object_get(json_object_get(shape, "families"), file_role_name(role));
    json_t *had = json_object_get(json_object_get(before, "families"), file_role_name(role));
    const char *name;
    json_t *is_main;
    json_object_foreach (has, name, is_main)
        if (!json_object_get(had, name))
            return NULL;
    json_object_foreach (had, name, is_main)
        if (json_is_true(is_main) && json_object_size(has) > 0 && !json_object_get(has, name))
            return name;
    return NULL;
}

const char *layouts_lacks_part(struct arena *arena, const json_t *shape, const json_t *before, const char *other_has)
{
    const char *reason =
        fewer_ranks(arena, json_object_get(shape, "ranks"), json_object_get(before, "ranks"), other_has);
    if (!reason && number(shape, "reported") > 0 && number(shape, "reported") < number(before, "reported"))
        reason = arena_printf(arena, "it is from %lld ranks, where %s %lld", number(shape, "reported"), other_has,
                              number(before, "reported"));
    for (enum file_role role = 0; role < ROLE_COUNT && !reason; role++) {
        const json_t *has = json_object_get(json_object_get(shape, "roles"), file_role_name(role));
        const json_t *had = json_object_get(json_object_get(before, "roles"), file_role_name(role));
        if (has && had && find_lost_file(role, shape, before))
            reason = arena_printf(arena, "it lacks %s, which %s", find_lost_file(role, shape, before), other_has);
        else if (has && had)
            reason = fewer_ranks(arena, has, had, other_has);
        else if (had && absence_counts(role, shape, before))
            reason = arena_printf(arena, "it lacks %s, or any other file with the %s%s that %s",
                                  json_member_text(had, "file"), file_role_name(role),
                                  role == ROLE_WEIGHTS ? "" : " state", other_has);
    }
    return reason;
}

const char *layouts_is_smaller(struct arena *arena, const json_t *shape, const json_t *before, const char *other_has)
{
    const char *reason = layouts_lacks_part(arena, shape, before, other_has);
    json_int_t size = number(shape, "size");
    json_int_t size_before = number(before, "size");
    if (reason || size >= size_before - size)
        return reason;
    char now[NUMBER_TEXT_SIZE];
    char then[NUMBER_TEXT_SIZE];
    return arena_printf(arena, "it has %s, under half of the %s that %s", format_size((uint64_t)size, now),
                        format_size((uint64_t)size_before, then), other_has);
}

const char *layouts_looks_unfinished(const json_t *shape, const json_t *before)
{
    const char *kind;
    json_t *message;
    json_object_foreach (json_object_get(shape, "flaws"), kind, message)
        if (!json_object_get(json_object_get(before, "flaws"), kind))
            return json_string_value(message);
    return NULL;
}

bool layouts_has_weights(const json_t *shape)
{
    return json_object_get(json_object_get(shape, "roles"), file_role_name(ROLE_WEIGHTS)) != NULL;
}

bool layouts_lost_weights(const json_t *shape, const json_t *before)
{
    return !json_is_true(json_object_get(shape, "tensors")) && layouts_has_weights(before);
}

void layouts_note_world_size(json_t *shape, int64_t world_size)
{
    json_object_set_new(shape, "reported", json_integer(world_size));
}

void layouts_keep_size(json_t *shape, const json_t *first, uint64_t first_size)
{
    json_object_set_new(shape, "size", json_integer(first ? number(first, "size") : (json_int_t)first_size));
}
