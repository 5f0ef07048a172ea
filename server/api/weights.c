/* The routes that look inside a checkpoint: its tensors, and its weights as safetensors. */
#include "server/api/routes.h"

#include "server/api/api.h"
#include "server/api/paging.h"
#include "server/export/cast.h"
#include "server/export/tensors.h"
#include "server/export/weights_file.h"
#include "server/registry/checkpoints.h"
#include "server/registry/reads.h"
#include "server/registry/slim_record.h"

/* The cursor names the checkpoint, so that pages never mix two when `latest` moves between them. */
static enum rc get_tensors(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct page page;
    struct resolved resolved;
    struct files files;
    if (api_page(req, "ssi", &page, err))
        return err->code;
    const struct ref pinned = { .kind = REF_ID, .text = page_text(&page, 0) };
    if (pinned.text ? ref_resolve(&call, api_run_name(req), &pinned, &resolved, err)
                    : api_resolve(req, &call, &resolved, err))
        return err->code;
    if (checkpoint_files(&call, &resolved.checkpoint, true, &files, err))
        return err->code;

    struct tensor_place place = { page_text(&page, 1), page_int(&page, 2) };
    AUTO_JSON json_t *items = json_array();
    if (export_tensors(call.registry->blobs, &files, request_query(req, "file"), (size_t)page.limit, &place, items,
                       err))
        return err->code;
    json_t *next = place.path ? json_pack("[ssI]", resolved.checkpoint.id, place.path, (json_int_t)place.index) : NULL;
    return reply_json(req, 200, page_to_json(TAKE(items), next));
}

static enum rc get_weights(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct weights_choice choice = api_weights_choice(req);
    struct resolved resolved;
    struct weights weights;
    if (api_query_choice(req, "dtype", CAST_TARGETS, &choice.dtype, err) || api_resolve(req, &call, &resolved, err))
        return err->code;
    /* Like a tar, the export opens each file only when it gets there, so even small ones must stay until its end. */
    checkpoint_pin(&call, &resolved.checkpoint);
    if (checkpoint_weights(&call, &resolved.checkpoint, &choice, &weights, err))
        return err->code;
    const struct download download = {
        .source = weights.source,
        .etag = DIGEST_HEX(&weights.fingerprint),
        .file_name = "weights.safetensors",
        .lookahead_bytes = weights.file && weights.file->can_overflow ? call.registry->cast_lookahead_bytes : 0,
    };
    return api_reply_download(req, &call, &resolved, download, err);
}

const struct route api_weights_routes[] = {
    {
        .method = "GET",
        .path = CHECKPOINT_PATH "/tensors",
        .scope = SCOPE_READ,
        .query = REF_QUERY " " PAGE_QUERY " file",
        .handle = get_tensors,
        .summary = "List a checkpoint's tensors",
        .returns = "200:TensorList",
    },
    {
        .method = "GET",
        .path = CHECKPOINT_PATH "/weights.safetensors",
        .scope = SCOPE_READ,
        .query = REF_QUERY " " WEIGHTS_QUERY " dtype",
        .handle = get_weights,
        .summary = "Download the model's weights alone, as safetensors",
        .returns = "200:bytes 206:bytes 304",
    },
    { 0 },
};
