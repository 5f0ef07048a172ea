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

struct format_file {
    const char *path; /* NULL for bytes that have no name yet */
    uint64_t size;
    const char *report; /* JSON text; NULL if the file is stored unchecked */
};

/* RC_DAMAGED_FILE if the file is provably broken, or is empty or all zero under a checkpoint's extension. */
MUST_CHECK enum rc formats_judge_file(const struct format_file *file, struct err *err);

struct format_set {
    bool nan;
    json_t *found; /* step, metrics, config, parameters, warnings; NULL if nothing was. The caller owns it */
};

/* Judges the files, sorted by path in byte order, as one checkpoint: RC_INCOMPLETE_CHECKPOINT if a shard that a
 * `.metadata` or `*.index.json` names is missing or does not fit. */
MUST_CHECK enum rc formats_judge_set(const struct format_file *files, size_t count, struct format_set *out,
                                     struct err *err);

/* The path that a shard's `name` means in the list at the path `from`. The caller frees it. */
char *formats_path_beside(const char *from, const char *name);
