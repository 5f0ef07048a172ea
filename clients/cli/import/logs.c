#include "clients/cli/import/logs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "clients/cli/ui/views.h"
#include "common/files.h"
#include "common/names.h"

enum {
    LONGEST_LINE_BYTES = 64 << 10,
    SIGNATURE_DIGITS = 16,
    MOST_SIGNATURES = 32,
};

void logs_start(struct logs *logs, struct arena *arena, const struct scout *scout, const struct target *target)
{
    *logs = (struct logs){ scout, target, arena_json(arena, json_object()), arena_json(arena, json_object()), 0 };
}

void logs_start_over(struct logs *logs)
{
    json_object_clear(logs->sent);
    logs->from = 0;
}

bool logs_is_news(struct logs *logs, const char *text)
{
    bool told = !text || json_object_get(logs->told, text);
    if (!told)
        json_object_set_new(logs->told, text, json_true());
    return !told;
}

/* The files one after another, each as long as it was when it was listed, whatever has been added since. */
struct joined_files {
    struct source source;
    const struct local_files *files;
};

static enum rc read_joined(struct source *source, uint64_t offset, void *out, size_t length, struct err *err)
{
    const struct local_files *files = ((const struct joined_files *)source)->files;
    for (const struct local_file *file = files->items; length; file++) {
        size_t piece = offset < file->size ? min_u64(length, file->size - offset) : 0;
        AUTO_FD int fd = piece ? open(file->place, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
        if (piece && (fd < 0 || file_read_at(fd, offset, out, piece, err)))
            return err_set(err, RC_IO, "%s could not be read to its end", file->place);
        offset -= min_u64(offset, file->size);
        out = (char *)out + piece;
        length -= piece;
    }
    return RC_OK;
}

/* Half a number would be read as a whole one. */
static void drop_open_line(struct source *source)
{
    size_t length = min_u64(source->size, LONGEST_LINE_BYTES);
    AUTO_FREE char *tail = xmalloc(length + 1);
    AUTO_ERR struct err err = { 0 };
    const char *end =
        source_read(source, source->size - length, tail, length, &err) ? NULL : memrchr(tail, '\n', length);
    if (end)
        source->size -= (uint64_t)(tail + length - end - 1);
}

static enum rc post(const struct logs *logs, struct arena *arena, const char *path, struct source *source, json_t **out,
                    struct err *err)
{
    const struct fetch_request request = { .method = "POST",
                                           .url = path,
                                           .body_source = source,
                                           .body_length = source->size,
                                           .expect_continue = source->size > MIB };
    return api_request(logs->scout->api, arena, request, out, err);
}

static const char *metrics_path(const struct logs *logs, struct arena *arena, const char *attempt, int64_t from)
{
    const char *path = api_query(arena, arena_printf(arena, "%s/metrics", logs->target->path), "attempt", attempt);
    return api_query(arena, path, "from", from > 0 ? show_int(arena, from) : NULL);
}

/* A notice may count what it skipped, which changes as the log grows. */
static void tell(struct logs *logs, struct arena *arena, const char *name, const char *text, bool is_refusal)
{
    char *key = arena_printf(arena, "%s %s", name, text ? text : "");
    char *end = key + strlen(name);
    for (const char *at = end; *at; at++)
        if (*at < '0' || *at > '9')
            *end++ = *at;
    *end = '\0';
    if (!text || !logs_is_news(logs, key))
        return;
    if (is_refusal)
        term_line(stderr, STYLE_NOTICE, "skipped the log %s: %s", name, text);
    else
        term_notice("%s: %s", name, text);
}

static int by_time(const void *left, const void *right)
{
    const struct local_file *a = left;
    const struct local_file *b = right;
    return a->modified_ns != b->modified_ns ? (a->modified_ns < b->modified_ns ? -1 : 1) : strverscmp(a->path, b->path);
}

static const char *name_of(const json_t *log)
{
    const char *name = json_string_value(json_array_get(json_object_get(log, "files"), 0));
    return name ? name : "";
}

static const char *key_of(const json_t *log)
{
    return json_is_true(json_object_get(log, "events")) ? member_text(log, "prefix") : name_of(log);
}

/* A file that has gone since the survey is left out. */
static struct local_files list_files(const struct logs *logs, struct arena *arena, const json_t *log)
{
    struct local_files files = { 0 };
    size_t index;
    const json_t *item;
    json_array_foreach (json_object_get(log, "files"), index, item) {
        AUTO_ERR struct err err = { 0 };
        const char *path = json_string_value(item);
        if (path && !path_check(path, SIZE_MAX, &err) &&
            local_add(arena, &files, scout_place(logs->scout, arena, path), path, &err) && err.code != RC_NOT_FOUND)
            term_notice("%s", err.message);
    }
    if (files.count)
        qsort(files.items, files.count, sizeof *files.items, by_time);
    return files;
}

struct outgoing {
    const json_t *log;
    struct local_files files;
};

static int64_t last_written_ns(const struct outgoing *outgoing)
{
    return outgoing->files.count ? outgoing->files.items[outgoing->files.count - 1].modified_ns : 0;
}

/* The last write to a point wins, and text has more digits than an event's float. */
static int in_sending_order(const void *left, const void *right)
{
    const struct outgoing *a = left;
    const struct outgoing *b = right;
    int order = json_is_true(json_object_get(b->log, "events")) - json_is_true(json_object_get(a->log, "events"));
    if (!order && last_written_ns(a) != last_written_ns(b))
        order = last_written_ns(a) < last_written_ns(b) ? -1 : 1;
    return order ? order : strverscmp(name_of(a->log), name_of(b->log));
}

static bool shows_restart(const struct logs *logs, const struct outgoing *outgoing)
{
    const json_t *before = json_object_get(logs->sent, key_of(outgoing->log));
    return before && (outgoing->files.count > (size_t)member_int(before, "files") ||
                      local_total_bytes(&outgoing->files) < (uint64_t)member_int(before, "size"));
}

static const char *aligned_path(struct logs *logs, struct arena *arena, const json_t *log,
                                const struct log_delivery *delivery, const char **out_note)
{
    const json_t *offset = json_object_get(json_object_get(log, "offsets"), unit_name(delivery->unit));
    const char *prefix = member_text(log, "prefix");
    const char *path = metrics_path(logs, arena, delivery->attempt, offset ? logs->from : 0);
    if (!offset) {
        prefix = arena_printf(arena, "by_%s/%s", member_text(log, "counts"), prefix);
        *out_note =
            arena_printf(arena, "it is not known to count as the saves do, so its curves are named %s…", prefix);
    } else if (logs->from) {
        *out_note = arena_printf(arena, "the job seems to have started again, so it is read from step %lld on",
                                 (long long)logs->from);
    }
    path = api_query(arena, path, "prefix", *prefix ? prefix : NULL);
    return api_query(arena, path, "step_offset",
                     json_integer_value(offset) ? show_int(arena, json_integer_value(offset)) : NULL);
}

static enum rc send_log(struct logs *logs, const struct outgoing *outgoing, const struct log_delivery *delivery,
                        struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const json_t *log = outgoing->log;
    uint64_t size = local_total_bytes(&outgoing->files);
    struct joined_files joined = { { .size = size, .read = read_joined }, &outgoing->files };
    if (delivery->growing && !json_is_true(json_object_get(log, "events")))
        drop_open_line(&joined.source);
    const char *note = NULL;
    const char *path = aligned_path(logs, arena, log, delivery, &note);
    const char *state = arena_printf(arena, "%s %s %llu %lld", path, key_of(log),
                                     (unsigned long long)joined.source.size, (long long)last_written_ns(outgoing));
    struct digest digest = digest_of(state, strlen(state));
    const char *signature = arena_strndup(arena, DIGEST_HEX(&digest), SIGNATURE_DIGITS);
    if (!size || text_equal(json_member_text(json_object_get(logs->sent, key_of(log)), "signature"), signature))
        return RC_OK;

    json_t *reply = NULL;
    bool present = json_object_get(delivery->had, signature) != NULL;
    enum rc rc = present ? RC_OK : post(logs, arena, path, &joined.source, &reply, err);
    if (rc != RC_OK && err->passing)
        return rc;
    note = rc ? arena_strdup(arena, err->message) : note;
    err_clear(err);
    tell(logs, arena, name_of(log), note, rc != RC_OK);
    const json_t *notices = json_object_get(reply, "notices");
    for (size_t i = 0; i < json_array_size(notices); i++)
        tell(logs, arena, name_of(log), json_string_value(json_array_get(notices, i)), false);
    const char *superseded = view_successor(arena, reply);
    if (superseded && logs_is_news(logs, superseded))
        term_line(stderr, STYLE_NOTICE, "%s", superseded);
    json_object_set_new(logs->sent, key_of(log),
                        json_pack("{s:s, s:I, s:I, s:s, s:I, s:o}", "signature", signature, "files",
                                  (json_int_t)outgoing->files.count, "size", (json_int_t)size, "result",
                                  rc        ? "refused"
                                  : present ? "present"
                                            : "sent",
                                  "points", (json_int_t)member_int(reply, "points"), "note", json_from_text(note)));
    return RC_OK;
}

enum rc logs_send(struct logs *logs, const struct survey *survey, const struct log_delivery *delivery, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const json_t *surveyed = json_object_get(survey->surveyed, "logs");
    size_t count = delivery->unit == UNIT_NONE ? 0 : json_array_size(surveyed);
    struct outgoing *outgoing = ARENA_NEW(arena, struct outgoing, count);
    for (size_t i = 0; i < count; i++) {
        const json_t *log = json_array_get(surveyed, i);
        outgoing[i] = (struct outgoing){ log, list_files(logs, arena, log) };
        if (shows_restart(logs, &outgoing[i]) && delivery->newest_step < INT64_MAX)
            logs->from = delivery->newest_step + 1;
    }
    qsort(outgoing, count, sizeof *outgoing, in_sending_order);
    for (size_t i = 0; i < count; i++)
        if (send_log(logs, &outgoing[i], delivery, err))
            return err->code;
    return RC_OK;
}

enum rc logs_send_history(struct logs *logs, const struct candidate *candidate, const char *attempt, int64_t from,
                          struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const struct local_file *file = candidate_file(candidate, "history");
    int fd = -1;
    if (!file || !file->size)
        return RC_OK;
    if (local_open(file, &fd, err))
        return err->code;
    struct source *source = source_in_arena(arena, source_from_fd(fd, file->size));
    json_t *reply = NULL;
    if (post(logs, arena, metrics_path(logs, arena, attempt, from), source, &reply, err) && err->passing)
        return err->code;
    /* A job that has logged nothing has a state file without rows, which is a bad request. */
    if (!reply && rc_status(err->code) != 400)
        tell(logs, arena, file->path, err->message, true);
    err_clear(err);
    return RC_OK;
}

json_t *logs_signatures(const struct logs *logs)
{
    AUTO_JSON json_t *signatures = json_array();
    const char *key;
    json_t *sent;
    json_object_foreach (logs->sent, key, sent)
        if (!text_equal(member_text(sent, "result"), "refused") && json_array_size(signatures) < MOST_SIGNATURES)
            json_array_append(signatures, json_object_get(sent, "signature"));
    return json_array_size(signatures) ? TAKE(signatures) : NULL;
}

json_t *logs_describe(const struct logs *logs, struct arena *arena, const struct survey *survey, const char *unsent)
{
    json_t *rows = arena_json(arena, json_array());
    size_t index;
    const json_t *log;
    json_array_foreach (json_object_get(survey->surveyed, "logs"), index, log) {
        const json_t *sent = json_object_get(logs->sent, key_of(log));
        json_array_append_new(
            rows, json_pack("{s:s, s:O?, s:s, s:I, s:s?}", "name", name_of(log), "files", json_object_get(log, "files"),
                            "result", sent ? member_text(sent, "result") : unsent, "points",
                            (json_int_t)member_int(sent, "points"), "note", json_member_text(sent, "note")));
    }
    return rows;
}
