/* Looks inside checkpoint files without executing anything. Pure functions over a byte source, on a memory budget.
 *
 * What is learnt about a file's bytes is its report: a JSON object, stored with the blob, that does not depend on the
 * file's name. These members are read outside this folder; each may be absent:
 *   version   which readers made it
 *   format    "torch", "torch_legacy", "safetensors", "distcp", "dcp_metadata", "shard_index", "gguf", "hdf5", …
 *   checked   "checksums", "structure" or "none"
 *   damage    what is provably wrong, and where
 *   suspect_format, suspect_damage   what is wrong if the file was meant to be of that format
 *   limit     why a check stopped short
 *   stand_in  "lfs", "xet", "dvc" or "annex" for a pointer; "html", "xml" or "json_error" for a web server's reply
 *   roles     how many tensors with elements are "weight", "optimizer", "record" or "unclear" (tensor_roles.h), and
 *             "hollow": true if its weights are empty, or all but the small ones
 *   role_bytes   the bytes of its "weights" and its "optimizer", if it has an optimizer's tensors
 *   shards    the files that it needs beside it (dcp.h)
 * nan_report.h and facts.h describe the rest. */
#pragma once

#include "common/json.h"
#include "common/source.h"

/* Raise it when a reader learns something that a verdict depends on. Older reports are made again as they are needed.
 */
enum {
    FORMATS_REPORT_VERSION = 3
};

/* Sees a file's bytes once, in order, as they arrive, so that formats_inspect need not read them all again. */
struct format_scan;
struct format_scan *format_scan_new(void);
void format_scan_update(struct format_scan *scan, const void *bytes, size_t length);
void format_scan_free(struct format_scan *scan);

/* Makes the report; the caller owns it. `scan` has seen the whole source, or is NULL. Damage is part of the report:
 * this fails only if the source cannot be read. */
MUST_CHECK enum rc formats_inspect(struct source *source, const struct format_scan *scan, json_t **out_report,
                                   struct err *err);
/* The same for a source of which only some ranges can be read. It fails if a reader asks for any other. */
MUST_CHECK enum rc formats_inspect_sparse(struct source *source, json_t **out_report, struct err *err);
/* Whether today's readers could come to another verdict than the older ones that made this report, so that the file
 * is worth reading again. */
bool formats_report_is_stale(const char *report, uint64_t size);
/* Whether an earlier release gave up on the file at its budget, which was smaller. */
bool formats_report_outgrew_old_budget(const json_t *report);
