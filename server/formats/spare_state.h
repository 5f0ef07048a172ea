/* Tells the state of an optimizer, a scheduler, an RNG or a loader from the other values that a job saves beside it.
 * What these accept is dropped by slimming, so each goes by a structure or an exact name, never by a likeness. */
#pragma once

#include "server/formats/value.h"

/* What torch's Optimizer.state_dict() returns. Only its members `state` and `param_groups` are the optimizer's. */
bool spare_holds_optimizer(const struct value *dict);
bool spare_is_optimizer_member(const char *key, size_t length);
/* An optimizer that was pickled whole. */
bool spare_is_optimizer_object(const struct value *value);
/* What torch's LRScheduler.state_dict() returns. */
bool spare_is_scheduler(const struct value *value);

/* Each is about the first `length` bytes of a key. */
bool spare_names_rng(const char *key, size_t length);
bool spare_names_scheduler_or_loader(const char *key, size_t length);
/* Below such a key, any name may be that of a setting. */
bool spare_names_settings(const char *key, size_t length);
