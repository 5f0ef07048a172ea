/* Locators: PROJECT/RUN@REF, by which a request names a checkpoint outside its own URL. */
#pragma once

#include "server/registry/refs.h"

struct locator {
    struct run_name name;
    struct ref ref; /* latest, if the text has no @REF */
};

/* `field` names the text in a refusal: "against". */
MUST_CHECK enum rc locator_parse(struct arena *arena, const char *text, const char *field, struct locator *out,
                                 struct err *err);
/* Like ref_resolve. It needs the read role, and a caller without it gets the same answer whatever exists. */
MUST_CHECK enum rc locator_resolve(struct call *call, const char *text, const char *field, struct resolved *out,
                                   struct err *err);
