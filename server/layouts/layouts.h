/* What a checkpoint's files amount to, by their names and their reports (server/formats/formats.h). Pure functions:
 * no byte of a file is read here.
 *
 * There are three verdicts. What is proven broken is an error. A reason that falls short of proof is a doubt. The rest
 * is sound. */
#pragma once

#include "common/json.h"

struct layout_file {
    const char *path; /* NULL for bytes that have no name yet */
    uint64_t size;
    const char *report; /* JSON text; NULL if the file is stored unchecked */
};

/* RC_DAMAGED_FILE if the file is provably broken, or is empty, all zero, a pointer or a web page under a name that
 * promises a format. */
MUST_CHECK enum rc layouts_judge_file(const struct layout_file *file, struct err *err);

/* The arena owns all of it. */
struct layout_set {
    bool nan;       /* in the weights or the optimizer */
    json_t *found;  /* step, metrics, config, parameters, warnings; NULL if nothing was */
    json_t *doubts; /* [{"code", "message"}], from the files alone */
    json_t *shape;  /* its size, ranks and roles, for layouts_compare */
};

/* Judges the files, sorted by path in byte order, as one checkpoint: RC_INCOMPLETE_CHECKPOINT if they themselves say
 * that a part is missing or does not fit. `out` is set even then. */
MUST_CHECK enum rc layouts_judge_set(struct arena *arena, const struct layout_file *files, size_t count,
                                     struct layout_set *out, struct err *err);
/* The same for files that have not been read yet, by their names alone. Their reports are ignored. */
MUST_CHECK enum rc layouts_judge_names(struct arena *arena, const struct layout_file *files, size_t count,
                                       struct layout_set *out, struct err *err);

/* Counts the ranks that reported a save, which its files may not show. */
void layouts_note_world_size(json_t *shape, int64_t world_size);

/* Gives a shape the size of `first`, the shape before files were appended; `first_size` if that is NULL. */
void layouts_keep_size(json_t *shape, const json_t *first, uint64_t first_size);

/* Each compares two shapes, and gives the reason in words, or NULL. `before` is the shape of a checkpoint that is
 * trusted, and may be NULL. `other_has` is how the words speak of it, such as "step 10 has". */

/* It has fewer ranks than `before`, or lacks a role that `before` has. */
const char *layouts_lacks_part(struct arena *arena, const json_t *shape, const json_t *before, const char *other_has);
/* That, or it is under half the size. */
const char *layouts_is_smaller(struct arena *arena, const json_t *shape, const json_t *before, const char *other_has);
/* Its own files suggest that it is unfinished, as a gap in its ranks does, in a way that those of `before` do not. */
const char *layouts_looks_unfinished(const json_t *shape, const json_t *before);
/* It has no tensor with elements, and `before` has weights. */
bool layouts_lost_weights(const json_t *shape, const json_t *before);
bool layouts_has_weights(const json_t *shape);

/* Adds to a list of doubts, unless that has several of this code already. */
void doubts_add(json_t *doubts, const char *code, const char *format, ...) PRINTF_LIKE(3, 4);
size_t doubts_count(const json_t *doubts, const char *code);
bool doubts_have(const json_t *doubts, const char *code);

/* The path that a shard's `name` means in the list at the path `from`. The caller frees it. */
char *layouts_path_beside(const char *from, const char *name);
