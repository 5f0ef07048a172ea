#include <string.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/ui/progress.h"
#include "clients/cli/ui/views.h"
#include "common/clock.h"

enum {
    LONGEST_POLL_MS = 1000
};

static enum rc run_mirror_ls(struct cli *cli, struct err *err)
{
    struct arena *arena = cli->arena;
    json_t *mirror = NULL;
    json_t *repos = NULL;
    if (api_get(&cli->api, arena, "/v1/mirror?limit=1", &mirror, err) ||
        view_fetch_list(cli, "/v1/mirror", &repos, err))
        return err->code;
    json_object_set(mirror, "items", repos);
    json_object_del(mirror, "next");
    if (cli_print_json(cli, mirror))
        return RC_OK;
    if (view_wanted(cli, repos, "the mirror holds nothing yet")) {
        view_members(arena, repos, "REPO,ACCESS,>FILES,>SIZE,>HITS,USED", "repo,access,files,size,hits,last_used_at");
        term_line(stdout, STYLE_DIM, "%s cached; %s fetched from upstream, %s served",
                  show_size(arena, member_int(mirror, "size")), show_size(arena, member_int(mirror, "bytes_fetched")),
                  show_size(arena, member_int(mirror, "bytes_served")));
    }
    const json_t *pins = json_object_get(mirror, "pins");
    if (json_array_size(pins)) {
        (void)putchar('\n');
        view_members(arena, pins, ">PIN,REPO,REVISION,INCLUDE,STATE,>SIZE,HOLDERS",
                     "id,repo,revision,include,state,size,holders");
    }
    return RC_OK;
}

static const char *pin_path(struct arena *arena, const json_t *pin)
{
    return arena_printf(arena, "/v1/mirror/pins/%lld", (long long)member_int(pin, "id"));
}

static enum rc await_pin(const struct cli *cli, json_t *pin, struct err *err)
{
    struct progress progress;
    struct progress_part part = { .progress = &progress };
    progress_start(&progress, "Fetching", (uint64_t)member_int(pin, "size"));
    progress_jump(&part, (uint64_t)member_int(pin, "cached_size"));
    enum rc rc = RC_OK;
    for (unsigned tries = 1; rc == RC_OK && text_equal(member_text(pin, "state"), "fetching"); tries++) {
        AUTO_ARENA struct arena *arena = arena_new();
        json_t *now = NULL;
        clock_sleep_ms(clock_backoff_ms(tries, 20, LONGEST_POLL_MS));
        rc = api_get(&cli->api, arena, pin_path(arena, pin), &now, err);
        json_object_update(pin, now);
        progress_advance(&part, (uint64_t)member_int(pin, "cached_size"));
    }
    progress_finish(&progress);
    if (rc != RC_OK || !text_equal(member_text(pin, "state"), "failed"))
        return rc;
    err_set(err, RC_UPSTREAM, "%s could not be fetched: %s", member_text(pin, "repo"), member_text(pin, "error"));
    return err_hint(err, "the server keeps trying; `ckpt mirror unpin %lld` ends that",
                    (long long)member_int(pin, "id"));
}

static enum rc run_mirror_pin(struct cli *cli, struct err *err)
{
    struct strings include = cli_values(cli, "include");
    AUTO_JSON json_t *body =
        json_pack("{s:o,s:s*,s:o*}", "repo", json_from_text(cli_operand(cli, 0)), "revision",
                  cli_value(cli, "revision"), "include", include.count ? strings_to_json(&include) : NULL);
    json_t *pin = NULL;
    if (api_call(&cli->api, cli->arena, "POST", "/v1/mirror/pins", body, &pin, err) ||
        (!cli_flag(cli, "no-wait") && await_pin(cli, pin, err)))
        return err->code;
    cli_report(cli, pin, "Pinned %s at %s: %s, %s, %s", member_text(pin, "repo"), member_text(pin, "commit"),
               show_count(cli->arena, (size_t)member_int(pin, "files"), "file"),
               show_size(cli->arena, member_int(pin, "size")), member_text(pin, "state"));
    return RC_OK;
}

/* Adds the pin to `released` with the holders that it has left, which are none if it is gone. */
static enum rc release_pin(struct cli *cli, json_t *pin, json_t *released, struct err *err)
{
    const char *path = pin_path(cli->arena, pin);
    json_t *now = NULL;
    if (api_call(&cli->api, cli->arena, "DELETE", path, NULL, NULL, err))
        return err->code;
    enum rc rc = api_get(&cli->api, cli->arena, path, &now, err);
    if (rc != RC_OK && rc != RC_NOT_FOUND)
        return rc;
    json_object_set_new(pin, "holders", rc == RC_OK ? json_incref(json_object_get(now, "holders")) : json_array());
    json_array_append(released, pin);
    return RC_OK;
}

static enum rc run_mirror_unpin(struct cli *cli, struct err *err)
{
    const char *wanted = cli_operand(cli, 0);
    json_t *pins = NULL;
    json_t *released = arena_json(cli->arena, json_array());
    AUTO_BUF struct buf staying = { 0 };
    size_t removed = 0;
    if (api_list(&cli->api, cli->arena, "/v1/mirror/pins", 0, &pins, err))
        return err->code;
    for (size_t i = 0; i < json_array_size(pins); i++) {
        json_t *pin = json_array_get(pins, i);
        const char *id = show_member(cli->arena, pin, "id");
        if (!text_equal(member_text(pin, "repo"), wanted) && !text_equal(id, wanted))
            continue;
        if (release_pin(cli, pin, released, err) && err->code != RC_FORBIDDEN)
            return err->code;
        if (json_array_size(json_object_get(pin, "holders")))
            buf_printf(&staying, "; pin %s stays for %s", id, show_member(cli->arena, pin, "holders"));
        else
            removed++;
    }
    if (!json_array_size(released)) {
        if (err->code == RC_FORBIDDEN)
            return err->code;
        err_set(err, RC_NOT_FOUND, "'%s' is not pinned", wanted);
        return err_hint(err, "`ckpt mirror ls` lists the pins");
    }
    cli_report(cli, released, "Removed %s%s", show_count(cli->arena, removed, "pin"), buf_text(&staying));
    return RC_OK;
}

static enum rc run_mirror_rm(struct cli *cli, struct err *err)
{
    const char *path =
        arena_printf(cli->arena, "/v1/mirror/repos/%s", percent_encode(cli->arena, cli_operand(cli, 0), true));
    json_t *evicted = NULL;
    if (strstr(path, "/."))
        return cli_misuse(cli, err, "'%s' is not the name of a repo", cli_operand(cli, 0));
    if (api_call(&cli->api, cli->arena, "DELETE",
                 api_query(cli->arena, path, "force", cli_flag(cli, "force") ? "1" : NULL), NULL, &evicted, err))
        return err->code == RC_CONFLICT ? err_hint(err, "run `ckpt mirror unpin` first, or add --force") : err->code;
    cli_report(cli, evicted, "Removed %s from the mirror: %s", cli_operand(cli, 0),
               show_size(cli->arena, member_int(evicted, "size")));
    return RC_OK;
}

const struct command mirror_ls_command = {
    .name = "mirror ls",
    .operands = "",
    .summary = "List the Hub repos that the mirror holds, and its pins",
    .options = (const struct option_spec[]){ OPTION_LIMIT, { 0 } },
    .run = run_mirror_ls,
};

const struct command mirror_pin_command = {
    .name = "mirror pin",
    .operands = "REPO",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Fetch a Hub repo into the mirror and keep it there",
    .details = "A dataset is written datasets/NAMESPACE/NAME, and a kernel kernels/NAMESPACE/NAME. The server does the "
               "fetching, and goes on if you interrupt the wait.",
    .examples = "ckpt mirror pin Qwen/Qwen3-0.6B --include '*.safetensors' --include '*.json'",
    .options =
        (const struct option_spec[]){
            { "revision", 'r', "REV", "A branch, a tag or a commit (default main)" },
            { "include", 0, "GLOB", "Only the files and folders that match; may be repeated" },
            { "no-wait", 0, NULL, "Return before the files have arrived" },
            { 0 },
        },
    .run = run_mirror_pin,
};

const struct command mirror_unpin_command = {
    .name = "mirror unpin",
    .operands = "REPO|PIN",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Remove a repo's pins, or one pin, so that its files may be evicted",
    .details = "A pin that other teams hold too stays until they have let go of it.",
    .run = run_mirror_unpin,
};

const struct command mirror_rm_command = {
    .name = "mirror rm",
    .operands = "REPO",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Evict a repo from the mirror now",
    .options = (const struct option_spec[]){ { "force", 'f', NULL, "Even if it is pinned" }, { 0 } },
    .run = run_mirror_rm,
};
