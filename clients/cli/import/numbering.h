/* Gives a step to a save whose name has none, in the one unit that its run counts in. */
#pragma once

#include "clients/cli/import/ledger.h"

struct numbering {
    enum unit unit; /* of the run; UNIT_NONE until known */
    int64_t epoch_shift;
};

/* Goes by the run's newest checkpoint, and else by whether the survey has saves that name their step. */
void numbering_start(struct numbering *numbering, const struct ledger *ledger, const struct survey *survey);
/* `inside` is what the server found in the candidate's probe, and may be NULL. Gives the reason if there is no step. */
const char *numbering_place(const struct numbering *numbering, struct arena *arena, const struct ledger *ledger,
                            struct candidate *candidate, const json_t *inside);
/* Learns from a candidate that the run now has. */
void numbering_note(struct numbering *numbering, const struct candidate *candidate);
