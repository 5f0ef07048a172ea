/* What the name of a file or folder says about the save that it may be: by the table, and else by common habit. */
#pragma once

#include "server/layouts/table.h"

/* In the order in which saves are imported. */
enum naming {
    NAMING_STEP,
    NAMING_EPOCH,
    NAMING_NUMBER, /* it may count steps, epochs or saves */
    NAMING_TIME,
    NAMING_NONE,
};

struct save_name {
    enum naming naming;
    int64_t number; /* -1 for NAMING_TIME and NAMING_NONE */
    bool crash;
    bool alias;     /* named for a role (best, last, final), so likely a copy of another */
    bool by_choice; /* the best or the final one, which may rightly hold less than the others */
    bool firm;      /* it starts with a word that only saves do */
    bool alone;     /* see folder_rule */
    bool by_table;  /* a row's pattern matched it */
};

/* A folder's name comes without its slash. */
struct save_name save_name_read(const char *name, bool is_folder);
/* Whether a file of this name may be a save, or a part of one, where it lies loose in a folder. */
bool save_name_fits_file(const char *name, const struct save_name *read);
bool save_name_is_unfinished(const char *name);

/* The first row whose patterns, in the member at that offset, match. `out` may be NULL. */
const struct layout *layout_matching(size_t member_offset, const char *path, struct match *out);
#define LAYOUT_WITH(member, path, out) layout_matching(offsetof(struct layout, member), path, out)
/* Whether its name shows that a file holds tensors. */
bool name_holds_tensors(const char *path);
/* Whether its name shows that it holds something other than the model, such as the optimizer. */
bool name_is_beside_model(const char *path);
