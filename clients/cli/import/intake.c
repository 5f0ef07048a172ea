#include "clients/cli/import/intake.h"

#include <ctype.h>
#include <string.h>

#include "common/names.h"

enum {
    MOST_SHOWN = 20,
    TAG_DIGITS = 8,
};

const char *show_some(struct arena *arena, const struct strings *names)
{
    AUTO_BUF struct buf text = { 0 };
    for (size_t i = 0; i < min_u64(names->count, MOST_SHOWN); i++)
        buf_printf(&text, "%s%s", i ? ", " : "", names->items[i]);
    if (names->count > MOST_SHOWN)
        buf_printf(&text, " and %zu more", names->count - MOST_SHOWN);
    return arena_strdup(arena, buf_text(&text));
}

enum rc intake_start(struct intake *intake, struct cli *cli, struct err *err)
{
    const char *attempt = cli_value(cli, "attempt");
    int64_t ranks = 0;
    int64_t jobs = 0;
    *intake = (struct intake){ .cli = cli, .each_run = cli_flag(cli, "each-run") };
    if (target_parse(cli, cli_operand(cli, 1), TARGET_RUN, &intake->target, err) ||
        cli_number(cli, "jobs", 1, JOBS_MOST, &jobs, err) || cli_number(cli, "ranks", 1, INT32_MAX, &ranks, err) ||
        (attempt && name_check_attempt(attempt, err)))
        return err->code;
    scout_start(&intake->scout, cli->arena, &cli->api, cli_operand(cli, 0), ranks);
    return RC_OK;
}

enum rc intake_check_server(const struct intake *intake, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const struct api *api = intake->scout.api;
    json_t *reply = arena_json(arena, json_pack("{s:{}}", "folders"));
    if (api_call(api, arena, "POST", "/v1/layouts/survey", reply, NULL, err))
        return err->code;
    if (api_get(api, arena, intake->target.path, &reply, err))
        return rc_status(err->code) == 404 ? RC_OK : err->code;
    return intake->each_run ? RC_OK : ledger_check_run(&intake->target, reply, err);
}

/* RUN-LABEL. A label that is too long, has lost letters or is taken ends with a digest of the folder's path. */
static const char *name_run(const struct intake *intake, const json_t *surveyed, bool is_taken)
{
    const char *folder = member_text(surveyed, "folder");
    if (!*folder)
        return intake->target.name;
    AUTO_BUF struct buf name = { 0 };
    bool lost = false;
    buf_printf(&name, "%s-", intake->target.run);
    for (const unsigned char *at = (const unsigned char *)member_text(surveyed, "label"); *at; at++) {
        lost |= *at > 127;
        if (*at < 128 && (isalnum(*at) || *at == '_'))
            buf_putc(&name, (char)*at);
        else if (!strchr("-.", name.data[name.length - 1]))
            buf_putc(&name, *at == '.' ? '.' : '-');
    }
    AUTO_ERR struct err err = { 0 };
    if (is_taken || lost || name_check_run(name.data, &err)) {
        struct digest digest = digest_of(folder, strlen(folder));
        buf_truncate(&name, min_u64(name.length, NAME_MAX_BYTES - TAG_DIGITS - 1));
        buf_printf(&name, "_%.*s", TAG_DIGITS, DIGEST_HEX(&digest));
    }
    return arena_printf(intake->cli->arena, "%s/%s", intake->target.project, name.data);
}

static struct importer *find_importer(const struct intake *intake, const json_t *surveyed)
{
    for (size_t i = 0; i < intake->count; i++)
        if (text_equal(intake->importers[i]->home, member_text(surveyed, "folder")))
            return intake->importers[i];
    return NULL;
}

static enum rc add_importer(struct intake *intake, const json_t *surveyed, struct err *err)
{
    struct arena *arena = intake->cli->arena;
    const char *name = intake->each_run ? name_run(intake, surveyed, false) : intake->target.name;
    for (size_t i = 0; i < intake->count; i++)
        if (text_equal(intake->importers[i]->target.name, name))
            name = name_run(intake, surveyed, true);
    struct importer *importer = ARENA_NEW(arena, struct importer, 1);
    if (importer_start(importer, intake->cli, &intake->scout, name, err))
        return err->code;
    importer->home = arena_strdup(arena, member_text(surveyed, "folder"));
    intake->importers = arena_grow(arena, (void *)intake->importers, intake->count, sizeof(struct importer *));
    intake->importers[intake->count++] = importer;
    return RC_OK;
}

/* A watcher stays with the run that it has taken a save from. */
static enum rc choose_runs(struct intake *intake, struct err *err)
{
    const json_t *runs = json_object_get(intake->scout.answer, "runs");
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        bool is_chosen = intake->each_run || json_array_size(runs) == 1 || !*member_text(run, "folder");
        if (!is_chosen || find_importer(intake, run))
            continue;
        if (intake->each_run || !intake->count) {
            if (add_importer(intake, run, err))
                return err->code;
        } else if (!intake->importers[0]->has_taken) {
            intake->importers[0]->home = arena_strdup(intake->cli->arena, member_text(run, "folder"));
        }
    }
    return RC_OK;
}

static json_t *earlier_saves(const struct intake *intake, struct arena *arena)
{
    json_t *earlier = arena_json(arena, json_object());
    for (size_t i = 0; i < intake->count; i++)
        if (json_array_size(intake->importers[i]->ledger.earlier))
            json_object_set_new(earlier, intake->importers[i]->home, json_copy(intake->importers[i]->ledger.earlier));
    return earlier;
}

enum rc intake_look(struct intake *intake, struct arena *arena, struct view *out, struct err *err)
{
    struct scout *scout = &intake->scout;
    if (scout_look(scout, earlier_saves(intake, arena), err) || choose_runs(intake, err) ||
        scout_ask_again(scout, earlier_saves(intake, arena), err))
        return err->code;
    *out = (struct view){ .passes = ARENA_NEW(arena, struct pass, intake->count),
                          .answer = arena_json(arena, json_incref(scout->answer)) };
    size_t index;
    const json_t *run;
    json_array_foreach (json_object_get(out->answer, "runs"), index, run) {
        struct importer *importer = find_importer(intake, run);
        const char *folder = member_text(run, "folder");
        if (importer && out->count < intake->count)
            out->passes[out->count++] = importer_pass(importer, arena, run);
        else
            strings_add(arena, &out->other_runs, *folder ? folder : ".");
    }
    return RC_OK;
}

enum rc intake_refuse(const struct intake *intake, const struct view *view, struct err *err)
{
    struct arena *arena = intake->cli->arena;
    const char *folder = intake->scout.folder;
    if (!view->other_runs.count) {
        err_set(err, RC_NOT_FOUND, "found no checkpoints in %s", folder);
        return err_hint(err, "name the folder that holds the saves; for a single one, use `ckpt push %s %s --step N`",
                        shell_quote(arena, folder), intake->target.name);
    }
    err_set(err, RC_NOT_FOUND, "%s holds %zu runs, which cannot be merged into one: %s", folder, view->other_runs.count,
            show_some(arena, &view->other_runs));
    err_detail(err, "runs", strings_to_json(&view->other_runs));
    return err_hint(err,
                    "name one of their folders, or add --each-run to import each as %s-NAME; for a single save, "
                    "use `ckpt push`",
                    intake->target.name);
}

void intake_say_last(const struct intake *intake, const char *name, const char *why)
{
    struct cli *cli = intake->cli;
    strings_add(cli->arena, &cli->last_lines,
                arena_printf(cli->arena, "the newest save, %s, was left out: %s", name, why));
}
