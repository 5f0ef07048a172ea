#include "server/blobs/documents.h"

#include "server/blobs/identity.h"

enum rc documents_put(struct blobs *blobs, const char *name, const struct buf *content, struct err *err)
{
    AUTO_FREE char *key = xasprintf(MANIFEST_KEY_PREFIX "%s", name);
    if (identity_check_recent(blobs, err))
        return err->code;
    return store_put(blobs->config.store, key, content->data, content->length, false, err);
}

enum rc documents_get(struct blobs *blobs, const char *name, struct buf *out, struct err *err)
{
    AUTO_FREE char *key = xasprintf(MANIFEST_KEY_PREFIX "%s", name);
    return store_get(blobs->config.store, key, DOCUMENT_MAX_BYTES, out, err);
}

enum rc documents_remove(struct blobs *blobs, const char *name, struct err *err)
{
    AUTO_FREE char *key = xasprintf(MANIFEST_KEY_PREFIX "%s", name);
    return identity_check_recent(blobs, err) ? err->code : store_remove(blobs->config.store, key, err);
}
