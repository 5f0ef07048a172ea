/* Small objects that the registry keeps beside the blobs, under MANIFEST_KEY_PREFIX. Names leave that prefix out.
 * Nothing is written or removed unless the store is this registry's. */
#pragma once

#include "common/buf.h"
#include "server/blobs/blobs.h"

/* PostgreSQL's limit on a value, which is where documents come from. */
#define DOCUMENT_MAX_BYTES GIB

/* Atomic and durable; replaces what was there. */
MUST_CHECK enum rc documents_put(struct blobs *blobs, const char *name, const struct buf *content, struct err *err);
/* RC_NOT_FOUND if it is absent. */
MUST_CHECK enum rc documents_get(struct blobs *blobs, const char *name, struct buf *out, struct err *err);
MUST_CHECK enum rc documents_remove(struct blobs *blobs, const char *name, struct err *err);
