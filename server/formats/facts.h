/* Finds a checkpoint's step, metrics and config among the values that training code saves beside its tensors. */
#pragma once

#include "server/formats/torch.h"

/* Sets `step`, `metrics` and `config` in the report. `torch` is NULL unless the tree came from a torch file. */
void facts_note(struct reading *reading, const struct value *root, struct torch_file *torch);
/* The same for a dict whose numbers are spelt as strings. */
void facts_note_strings(struct reading *reading, const struct value *dict);
/* As much of a tree as fits in a few kilobytes. What is left out becomes "…". */
json_t *facts_to_json(const struct value *value, struct torch_file *torch);
