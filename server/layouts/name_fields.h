/* Reads the NAME=VALUE fields that Lightning and NeMo put in a save's name: epoch=2-step=300-val_loss=0.70.ckpt. */
#pragma once

#include "common/json.h"

/* {NAME: number, …} in the arena; empty if the last name of the path has none. */
json_t *name_fields(struct arena *arena, const char *path);
/* Those of them that are plainly measurements. There are none in the name of a `last` copy, which NeMo gives the score
 * of an earlier step. */
json_t *name_scores(struct arena *arena, const char *path);
