/* Finds a checkpoint's step, metrics and config among the values that training code saves beside its tensors.
 *
 * The report gets `step`, `epoch`, `metrics` and `config` if they are there, and what job_scores.h describes. Also:
 *   counts  the numbers of ranks that it states, under their own keys, such as {"dp_world_size": 4}
 *   keys    the first few at its top */
#pragma once

#include "server/formats/torch.h"

/* `torch` is NULL unless the tree came from a torch file. */
void facts_note(struct reading *reading, const struct value *root, struct torch_file *torch);
/* The same for a dict whose numbers are spelt as strings. */
void facts_note_strings(struct reading *reading, const struct value *dict);
/* As much of a tree as fits in a few kilobytes. What is left out becomes "…". */
json_t *facts_to_json(const struct value *value, struct torch_file *torch);

/* A Python number; with `torch`, also a numpy scalar or a tensor of one element. */
bool facts_number(struct torch_file *torch, const struct value *value, double *out);
/* Whether a name is plainly that of a measurement of this very step, such as "val_loss". */
bool facts_names_measure(const char *name);
/* Adds to the report's `keys`, unless it is there or the list is full. */
void facts_note_key(struct reading *reading, const char *key, size_t length);
