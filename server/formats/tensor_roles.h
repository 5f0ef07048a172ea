/* What a tensor is for, as far as its name tells. NaN in the weights or the optimizer ends a job, and NaN in a record
 * of its progress does not. */
#pragma once

#include "server/formats/reading.h"

/* Sets each tensor's `role`, and `packed` on those that hold 4-bit weights under a float dtype. */
void tensors_find_roles(struct reading *reading);
/* Whether a tensor in the same container as this one is plainly a weight. Once a reading has asked too often, the
 * answer is yes. */
bool tensor_lies_among_weights(struct reading *reading, const struct tensor *tensor);
/* What the words of a key, or of a file's name, say that it holds. */
enum tensor_role name_role(const char *name, size_t length);
/* Whether it is what an optimizer calls one of its running averages, such as "exp_avg". */
bool name_is_moment(const char *name);
