/* The names that loading a pickle would import. */
#pragma once

#include "server/formats/reading.h"

/* Adds "module.name" to the report's `imports`, and to `unsafe_imports` if torch.load(weights_only=True) refuses it.
 * Each list is bounded. */
void imports_note(struct reading *reading, const char *global);
