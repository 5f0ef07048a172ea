/* Looks for words in the names that training code gives to keys, tensors and files. A list is words between spaces, and
 * case plays no part. */
#pragma once

#include "common/base.h"

/* Whether the first `length` bytes are one of the list's words. */
bool words_include(const char *list, const char *word, size_t length);
/* Whether they hold one, between punctuation or at either end: "val_loss" holds "loss", and "lossy" does not. */
bool words_occur(const char *list, const char *name, size_t length);
