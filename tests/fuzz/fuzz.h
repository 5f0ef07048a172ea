/* What every fuzz target shares. A target aborts when a promise of the code under test is broken. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) require(condition, #condition)

static inline void require(bool holds, const char *what)
{
    if (holds)
        return;
    (void)fprintf(stderr, "does not hold: %s\n", what);
    abort();
}

/* The value as text, which must read back as JSON. */
static inline const char *require_json(struct arena *arena, const json_t *value)
{
    const char *text = json_text(arena, value);
    REQUIRE(json_parse_stored(arena, text) != NULL);
    return text;
}
