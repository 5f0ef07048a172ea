/* The files of a checkpoint, as the tensor list and the weights see them. */
#pragma once

#include "server/blobs/blobs.h"
#include "server/formats/reading.h"
#include "server/model/registry.h"

/* By its report, or by its name if it has none. A DCP shard does not count: `.metadata` speaks for it. */
bool input_has_tensors(const struct file *file, const json_t *report);
/* The file that `name` means, seen from the folder of `from`; or NULL. */
const struct file *input_beside(const struct files *files, const struct file *from, const char *name);

typedef enum rc input_visit_fn(void *context, const struct file *file, const struct reading *reading, struct err *err);
/* Lists the file's tensors and hands them to `visit`, which must copy what it keeps and must not wait. */
MUST_CHECK enum rc input_read(struct blobs *blobs, const struct file *file, input_visit_fn *visit, void *context,
                              struct err *err);

struct inputs {
    const struct file **items;
    size_t count;
};

/* Whether what is worked out from these files belongs on the shelf (shelf.h): they have many tensors or chunks, or
 * their reports do not tell. */
bool inputs_are_large(const struct inputs *inputs);
/* Stands for the files, their blobs and their reports. */
struct digest inputs_digest(const struct files *files);
/* The shelf's key for a question, in any number of words, about the files with that digest. */
struct digest inputs_key(const struct digest *files, const char *const *words, size_t count);

/* The files that match `globs`, or with none the model's by their reports and names. */
MUST_CHECK enum rc inputs_choose(struct arena *arena, const struct files *files, const struct strings *globs,
                                 struct inputs *out, struct err *err);
/* Adds the detail `options` and a hint that spells each as `parameter=`, to the error that was just set. */
enum rc inputs_offer(struct err *err, const char *parameter, const struct strings *options);
