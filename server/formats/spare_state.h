/* Tells the state of an optimizer, a scheduler, an RNG or a loader from the other values that a job saves beside it.
 * What these accept is dropped by slimming, so each goes by a structure or an exact name, never by a likeness. */
#pragma once

#include "server/formats/tensor.h"
#include "server/formats/value.h"

/* What torch's Optimizer.state_dict() returns. Only its members `state` and `param_groups` are the optimizer's. */
bool spare_holds_optimizer(const struct value *dict);
bool spare_is_optimizer_member(const char *key, size_t length);
/* An optimizer that was pickled whole. */
bool spare_is_optimizer_object(const struct value *value);
/* What torch's LRScheduler.state_dict() returns, or such a scheduler itself. */
bool spare_is_scheduler(const struct value *value);
/* Whether it has the dtype of a generator's state. */
bool spare_may_be_rng(const struct tensor *tensor);

/* Each is about the first `length` bytes of a key. */
bool spare_names_rng(const char *key, size_t length);
bool spare_names_scheduler(const char *key, size_t length);
bool spare_names_loader(const char *key, size_t length);
/* Below such a key, any name may be that of a setting. */
bool spare_names_settings(const char *key, size_t length);
/* Asks one of those about the first two keys of a DCP's dotted name, as in "rng.cuda" and "app.rng". */
bool spare_path_names(bool (*names)(const char *key, size_t length), const char *path);
