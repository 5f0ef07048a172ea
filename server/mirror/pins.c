/* Pins, and the errand that fetches what they name. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "common/patterns.h"
#include "server/mirror/errand.h"
#include "server/mirror/fill.h"

enum {
    FILLS_AT_ONCE = 4,
    MAX_GLOBS = 1000,
    PINS_PER_QUERY = 100,
};

/* Fetches the next few files that the pin lacks. `after` moves on, to NULL at the end. */
static enum rc fetch_batch(struct errand *errand, const char **after, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = db_sql(errand->mirror->db, arena);
    struct mirror_file order = { .commit = errand->order.revision };
    struct mirror_entries wanted;
    if (db_mirror_repo(&sql, errand->order.repo, 0, &order.repo, err) ||
        db_mirror_pin_wants(&sql, errand->order.pin_id, *after, FILLS_AT_ONCE, &wanted, err))
        return err->code;
    bool is_last = wanted.count == 0 || order.repo.id == 0;
    *after = is_last ? NULL : arena_strdup(errand->sql.arena, wanted.items[wanted.count - 1].path);

    struct fill *fills[FILLS_AT_ONCE];
    size_t started = 0;
    enum rc rc = RC_OK;
    while (!is_last && rc == RC_OK && started < wanted.count) {
        order.entry = wanted.items[started];
        /* A pin was admitted when it was made, and is kept whole if its repo closes later. */
        rc = fill_join(errand->mirror, &order, true, &fills[started], err);
        started += rc == RC_OK;
    }
    for (size_t i = 0; i < started; i++) {
        struct fill_state state = { 0 };
        while (!state.done)
            state = fill_wait(fills[i], UINT64_MAX, SILENCE_LIMIT_MS);
        if (state.result != RC_OK)
            rc = err_copy(err, &fills[i]->error);
        fill_release(fills[i]);
    }
    return rc;
}

static enum rc prefetch(struct errand *errand, struct err *err)
{
    if (db_mirror_pin_set_error(&errand->sql, errand->order.pin_id, NULL, err))
        return err->code;
    enum rc rc = RC_OK;
    for (const char *after = ""; after && rc == RC_OK;)
        rc = fetch_batch(errand, &after, err);
    if (rc == RC_OK || errand->mirror->stopping)
        return rc;

    errand->is_closed = true;
    bool is_for_log = rc == RC_INTERNAL || rc == RC_IO || rc == RC_DATABASE;
    AUTO_JSON json_t *reason = json_from_text(is_for_log ? "the server failed; its log says why" : err->message);
    AUTO_ERR struct err other = { 0 };
    if (db_mirror_pin_set_error(&errand->sql, errand->order.pin_id, json_string_value(reason), &other))
        return err_copy(err, &other);
    return rc;
}

static enum rc start_prefetch(struct mirror *mirror, const struct mirror_pin *pin, struct err *err)
{
    if (pin->cached_files == pin->files)
        return RC_OK;
    struct errand_order order = { prefetch, pin->repo, .revision = pin->commit, .pin_id = pin->id };
    return errand_run(mirror, &order, WAIT_NOT, err);
}

enum rc mirror_resume_pins(struct mirror *mirror, struct sql *sql, struct err *err)
{
    for (int64_t first_id = 0; mirror->config.upstream;) {
        struct mirror_pins pins;
        if (db_mirror_pins(sql, true, first_id, PINS_PER_QUERY, &pins, err))
            return err->code;
        for (size_t i = 0; i < pins.count; i++)
            if (start_prefetch(mirror, &pins.items[i], err))
                return err->code;
        if (pins.count < PINS_PER_QUERY)
            break;
        first_id = pins.items[pins.count - 1].id + 1;
    }
    return RC_OK;
}

/* A glob that matches nothing is most likely a typing error, which would show only once upstream is out of reach. */
static enum rc select_paths(struct mirror_call *call, const struct strings *include, struct strings *out,
                            struct err *err)
{
    struct mirror_entries files;
    if (mirror_list_files(call, "", &files, err))
        return err->code;
    bool *used = ARENA_NEW(call->sql.arena, bool, include->count);
    for (size_t i = 0; i < files.count; i++) {
        bool selected = include->count == 0;
        for (size_t j = 0; j < include->count; j++)
            if (pattern_selects(include->items[j], files.items[i].path))
                selected = used[j] = true;
        if (selected)
            strings_add(call->sql.arena, out, files.items[i].path);
    }
    for (size_t j = 0; j < include->count; j++)
        if (!used[j]) {
            err_set(err, RC_NO_FILE, "'%.200s' matches no file of %s", include->items[j], call->repo.name);
            return err_hint(err, "GET /api/%s/%s lists its files; leave out `include` to pin them all.",
                            mirror_repo_kind(call->name)->api_word, mirror_repo_id(call->name));
        }
    return RC_OK;
}

/* llama.cpp and `kernels` start from the refs, and the latter also asks about the publisher. Other clients need
 * neither, so the pin does not depend on them. */
static void fetch_extras(const struct mirror_call *pinned)
{
    struct mirror_call call = *pinned;
    AUTO_ERR struct err err = { 0 };
    json_t *document = NULL;
    if (mirror_find_commit(&call, "main", &err) || mirror_refs(&call, &document, &err))
        log_warn("mirror: the refs of %s were not fetched for its pin: %s", call.name, err.message);
    if (mirror_repo_kind(call.name) == mirror_kind_of_type("kernel") &&
        mirror_organization(&call, policy_namespace(call.sql.arena, call.name), &document, &err))
        log_warn("mirror: the publisher of %s was not fetched for its pin: %s", call.name, err.message);
}

struct pinning {
    const struct caller *caller;
    int64_t commit_id;
    struct strings paths;
    struct mirror_pin pin;
};

static enum rc pin_tx(struct sql *sql, void *context, struct err *err)
{
    struct pinning *pinning = context;
    if (db_mirror_pin_put(sql, pinning->commit_id, &pinning->paths, &pinning->pin, err))
        return err->code;
    return holders_add(sql, pinning->pin.id, pinning->caller, err);
}

enum rc mirror_pin(struct mirror_call *call, const char *revision, const struct strings *include,
                   struct mirror_pin *out, struct err *err)
{
    if (include->count > MAX_GLOBS) {
        err_set(err, RC_TOO_LARGE, "a pin takes at most %d globs", MAX_GLOBS);
        return err_hint(err, "Use wider globs, or several pins.");
    }
    const struct strings given = patterns_given(call->sql.arena, include);
    struct pinning pinning = { call->caller,
                               .pin = { .revision = revision, .include = given, .created_by = call->caller->name } };
    json_t *info = NULL; /* fetched now, because a snapshot download needs it later */
    if (mirror_find_commit(call, revision, err) || mirror_info(call, &info, err) ||
        select_paths(call, &given, &pinning.paths, err))
        return err->code;
    fetch_extras(call);
    pinning.commit_id = call->commit.id;
    if (db_transact(&call->sql, pin_tx, &pinning, err) || mirror_pin_get(call, pinning.pin.id, out, err))
        return err->code;
    return start_prefetch(call->mirror, out, err);
}

enum rc mirror_pin_list(struct mirror_call *call, int64_t first_id, int64_t limit, struct mirror_pins *out,
                        struct err *err)
{
    if (db_mirror_pins(&call->sql, call->caller->gated, first_id, limit, out, err))
        return err->code;
    const struct mirror_arrivals arrivals = fill_arrivals(call->mirror, call->sql.arena);
    return db_mirror_pins_add_arrivals(&call->sql, *out, &arrivals, err);
}

enum rc mirror_pin_get(struct mirror_call *call, int64_t id, struct mirror_pin *out, struct err *err)
{
    struct mirror_pins pins;
    if (mirror_pin_list(call, id, 1, &pins, err))
        return err->code;
    if (pins.count == 0 || pins.items[0].id != id) {
        err_set(err, RC_NOT_FOUND, "there is no pin %" PRId64, id);
        return err_hint(err, "GET /v1/mirror/pins lists them.");
    }
    *out = pins.items[0];
    return RC_OK;
}
