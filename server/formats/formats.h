/* Looks inside checkpoint files without executing anything. Pure functions over a byte source, on a memory budget.
 *
 * What is learnt about a file's bytes is its report: a JSON object, stored with the blob, that does not depend on the
 * file's name. These members are read outside this folder; each may be absent:
 *   format    "torch", "torch_legacy", "safetensors", "distcp", "dcp_metadata", "shard_index", "gguf", …
 *   checked   "checksums", "structure" or "none"
 *   damage    what is provably wrong, and where
 *   nan       true if a floating tensor holds NaN
 *   step, metrics, config, parameters, warnings */
#pragma once

#include "common/json.h"
#include "common/source.h"

/* Sees a file's bytes once, in order, as they arrive, so that formats_inspect need not read them all again. */
struct format_scan;
struct format_scan *format_scan_new(void);
void format_scan_update(struct format_scan *scan, const void *bytes, size_t length);
void format_scan_free(struct format_scan *scan);

/* Makes the report; the caller owns it. `scan` has seen the whole source, or is NULL. Damage is part of the report:
 * this fails only if the source cannot be read. */
MUST_CHECK enum rc formats_inspect(struct source *source, const struct format_scan *scan, json_t **out_report,
                                   struct err *err);
