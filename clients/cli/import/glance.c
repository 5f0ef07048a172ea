#include "clients/cli/import/glance.h"

#include <stdlib.h>

#include "clients/cli/transfer/batch.h"
#include "common/files.h"

enum {
    END_BYTES = 68 << 10, /* a zip's end record, with the longest comment after it */
    MOST_HEAD_BYTES = 16 << 20,
};

static enum rc send_ends(const struct api *api, struct arena *arena, const struct local_file *file, uint64_t head_bytes,
                         json_t **out, struct err *err)
{
    size_t head = min_u64(file->size, head_bytes);
    size_t tail = min_u64(file->size - head, END_BYTES);
    AUTO_FREE char *bytes = xmalloc(head + tail + 1);
    AUTO_FD int fd = -1;
    if (local_open(file, &fd, err) || file_read_at(fd, 0, bytes, head, err) ||
        file_read_at(fd, file->size - tail, bytes + head, tail, err))
        return local_check_unchanged(file, err) ? err->code : RC_IO;
    const char *path = arena_printf(arena, "/v1/layouts/ends?size=%llu&head=%zu", (unsigned long long)file->size, head);
    const struct fetch_request request = {
        .method = "POST", .url = api_query(arena, path, "path", file->path), .body = bytes, .body_length = head + tail
    };
    return api_request(api, arena, request, out, err);
}

struct glancing {
    const struct api *api;
    const struct local_file **files;
};

static enum rc glance_at_one(struct task *task, struct err *err)
{
    const struct glancing *glancing = task->context;
    const struct local_file *file = glancing->files[task->index];
    json_t *answer = NULL;
    enum rc rc = send_ends(glancing->api, task->arena, file, END_BYTES, &answer, err);
    int64_t head = member_int(answer, "head");
    if (rc == RC_OK && head > END_BYTES && head <= MOST_HEAD_BYTES)
        rc = send_ends(glancing->api, task->arena, file, (uint64_t)head, &answer, err);
    if (rc != RC_OK && rc != RC_TOO_LARGE) /* a server that takes only small bodies judges the upload instead */
        return rc;
    const char *damage = json_member_text(answer, "damage");
    return damage ? err_set(err, RC_DAMAGED_FILE, "%s", damage) : RC_OK;
}

enum rc glance_for_damage(const struct uploader *uploader, const struct local_files *files, uint64_t least_bytes,
                          struct err *err)
{
    AUTO_FREE const struct local_file **chosen = xcalloc(files->count + 1, sizeof(const struct local_file *));
    struct glancing glancing = { uploader->api, chosen };
    struct batch batch = { .label = "Checking", .jobs = uploader->jobs, .work = glance_at_one, .context = &glancing };
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].size >= least_bytes)
            chosen[batch.count++] = &files->items[i];
    return batch.count ? batch_run(&batch, err) : RC_OK;
}

json_t *glance_for_best(const struct uploader *uploader, struct arena *arena, const struct local_file *file)
{
    AUTO_ERR struct err err = { 0 };
    json_t *answer = NULL;
    if (file->size > MOST_HEAD_BYTES || send_ends(uploader->api, arena, file, file->size, &answer, &err))
        return NULL;
    return json_object_get(answer, "best");
}
