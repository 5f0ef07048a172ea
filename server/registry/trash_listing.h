/* What is in the trash, and what it would free, as far as the caller may know. */
#pragma once

#include "server/model/trash.h"
#include "server/registry/registry.h"

/* When something that went to the trash at that time leaves it; 0 for 0. */
static inline int64_t trash_expiry_us(const struct registry *registry, int64_t trashed_us)
{
    return trashed_us ? trashed_us + (int64_t)min_u64((uint64_t)registry->trash_ttl_ms, INT64_MAX / 2000) * 1000 : 0;
}

/* Both keep to the projects that the caller may read. Only one who may read all learns what other projects hold: for
 * any other, `store_bytes` is `quota_bytes`. */
MUST_CHECK enum rc trash_list(struct call *call, struct trash_selection selection, const struct trash_page *page,
                              struct trash_items *out, struct err *err);
MUST_CHECK enum rc trash_total(struct call *call, struct trash_selection selection, struct trash_totals *out,
                               struct err *err);
/* The bytes of a project's quota that its trash holds, and those of them that a purge would free now. */
MUST_CHECK enum rc trash_quota_bytes(struct call *call, const char *project, uint64_t *out_held,
                                     uint64_t *out_purgeable, struct err *err);

/* The two steps of that care, for a purge: keeps to what the caller may read, and hides what others hold. */
MUST_CHECK enum rc trash_narrow(struct call *call, struct trash_selection *selection, struct err *err);
void trash_hide_others(const struct call *call, struct freed *freed);
