/* Which tensors hold NaN or +Inf is the one thing about them that only their data can tell, so the report keeps it:
 *   nan          true if any holds NaN
 *   nan_tensors  the first few names
 *   nan_in       "state" if one is a weight or the optimizer's, else "unclear" if one may be, else "record"
 *   nan_map      a hex digit for every four tensors in the reader's order, the first of them as its lowest bit
 *   nan_ranges   for a .distcp, [start, end, start, end, …] around the items that do; null if there were too many
 * `inf`, `inf_tensors`, `inf_in` and `inf_ranges` say the same of +Inf, in tensors that hold no NaN. */
#pragma once

#include "server/formats/reading.h"

/* Scans the reading's tensors. Both need a reading that has a scan. */
void nan_report_note_tensors(struct reading *reading);
/* The same for the tensors of one item of a .distcp. Items must come last first. */
void nan_report_note_item(struct reading *reading, uint64_t start, uint64_t end);

enum nan_answer {
    NAN_ABSENT,
    NAN_PRESENT,
    NAN_UNKNOWN,
};

/* `report` may be NULL. */
enum nan_answer nan_report_tensor(const json_t *report, size_t index);

/* What a shard's report says of its items, in a form that is small and quick to ask. `report` may be NULL. */
struct nan_items;
const struct nan_items *nan_report_items(struct arena *arena, const json_t *report);
enum nan_answer nan_items_at(const struct nan_items *items, uint64_t offset);
