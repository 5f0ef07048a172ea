/* A pickle machine that imports nothing and calls nothing: a call becomes a node that names its callee.
 * The names that a pickle would import go into the reading's report.
 *
 * The tree of a pickle with millions of objects would not fit in a region. So its reader may fold each object into a
 * flat record as soon as it is whole, and may take a dict's items as they come. The machine then frees their nodes.
 *
 * A pickle is read twice: first to learn which entries of its memo are ever used, and then to build the tree. */
#pragma once

#include "server/formats/reading.h"
#include "server/formats/value.h"

enum pickle_end {
    PICKLE_READ,
    PICKLE_SKIMMED,   /* it reaches STOP, but its tree is past the budget */
    PICKLE_UNKNOWN,   /* an opcode that is not known here */
    PICKLE_TOO_LONG,  /* too many opcodes */
    PICKLE_CUT,       /* the bytes end before STOP */
    PICKLE_MALFORMED, /* Python would fail on it too */
};

enum {
    FOLDED_MAX_BYTES = 512
};

/* A record is copied from place to place, so it may point only to what is static or from region_keep. */
struct folded {
    size_t length;
    uint8_t bytes[FOLDED_MAX_BYTES];
};

/* Each is false if the bytes do not fit. */
bool folded_start(struct folded *folded, const void *bytes, size_t length);
bool folded_add(struct folded *folded, const void *bytes, size_t length);

enum fold {
    FOLD_NOTHING,
    FOLD_DONE,
    FOLD_STATE_AWAY, /* the object stays, without the state that it was just given */
    FOLD_OVER_BUDGET,
};

/* Each is optional. None may hold on to the values that it sees, or call region_alloc. */
struct pickle_hooks {
    /* Sees each short string, even when the tree is past the budget. It is not NUL-terminated. */
    void (*on_text)(struct reading *reading, const char *text, size_t length);
    /* Sees each persistent id. False past the budget. */
    bool (*on_persistent)(void *context, const struct value *id);
    /* Sees an object when it is made, and again when it gets its state. With FOLD_DONE, `out` takes its place. */
    enum fold (*fold)(void *context, const struct value *object, struct folded *out);
    /* Sees keys and values, by turns, before they are set. With FOLD_DONE they are left out of the tree. */
    enum fold (*take_items)(void *context, const struct value *values, size_t count);
};

struct pickle {
    struct pickle_hooks hooks;
    void *context;
    bool skim_only; /* it is known to be past the budget */

    enum pickle_end end;
    uint64_t end_offset; /* just past STOP, or of the opcode at fault */
    uint8_t end_opcode;
    struct value root; /* PICKLE_READ only */
};

/* Reads one pickle from the cursor, and leaves the cursor after it. */
void pickle_read(struct reading *reading, struct pickle *pickle);
/* True for PICKLE_READ. Otherwise notes damage or a limit, whichever applies; `what` names the pickle. */
bool pickle_usable(struct reading *reading, const struct pickle *pickle, const char *what);
