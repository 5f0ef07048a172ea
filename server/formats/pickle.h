/* A pickle machine that imports nothing and calls nothing: a call becomes a node that names its callee.
 * The names that a pickle would import go into the reading's report. */
#pragma once

#include "server/formats/reading.h"
#include "server/formats/value.h"

enum pickle_end {
    PICKLE_READ,
    PICKLE_SKIMMED,   /* it reaches STOP, but its tree is past the budget */
    PICKLE_UNKNOWN,   /* an opcode that is not known here, or too many of them */
    PICKLE_CUT,       /* the bytes end before STOP */
    PICKLE_MALFORMED, /* Python would fail on it too */
};

struct pickle {
    /* Optional; sees each short string, even when the tree is past the budget. It is not NUL-terminated. */
    void (*on_text)(struct reading *reading, const char *text, size_t length);

    enum pickle_end end;
    uint64_t end_offset; /* just past STOP, or of the opcode at fault */
    uint8_t end_opcode;
    struct value root;       /* PICKLE_READ only */
    struct value persistent; /* a list of every persistent id; PICKLE_READ only */
};

/* Reads one pickle from the cursor, and leaves the cursor after it. */
void pickle_read(struct reading *reading, struct pickle *pickle);
/* True for PICKLE_READ. Otherwise notes damage or a limit, whichever applies; `what` names the pickle. */
bool pickle_usable(struct reading *reading, const struct pickle *pickle, const char *what);
