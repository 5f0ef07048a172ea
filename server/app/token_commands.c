/* `ckptd token …`: whoever can reach the database needs no token, so a lost admin token can be replaced. */
#include "common/clock.h"
#include "common/json.h"
#include "server/api/access.h"
#include "server/app/features.h"

static struct token_order order;
static int64_t lifetime_ms;
static bool as_json;

static const struct flag create_flags[] = {
    { .name = "name",
      .type = FLAG_TEXT,
      .target = &order.name,
      .value = "NAME",
      .no_variable = true,
      .help = "Who will use it; this is what the log and the records show. Required." },
    { .name = "role",
      .type = FLAG_CHOICE,
      .target = &order.role,
      .value = "read|eval|write|admin",
      .no_variable = true,
      .help = "What it may do. Required." },
    { .name = "projects",
      .type = FLAG_LIST,
      .target = &order.projects,
      .initial = "*",
      .value = "GLOBS",
      .no_variable = true,
      .help = "The projects that it covers, as globs (`*`, `?`, `[a-z]`) separated by commas." },
    { .name = "also-reads",
      .type = FLAG_LIST,
      .target = &order.also_reads,
      .value = "GLOBS",
      .no_variable = true,
      .help = "Further projects, which it may only read, such as the one that a fine-tune starts from." },
    { .name = "gated",
      .type = FLAG_BOOL,
      .target = &order.gated,
      .no_variable = true,
      .help = "Let it read gated and private repos through the mirror." },
    { .name = "expires-in",
      .type = FLAG_DURATION,
      .target = &lifetime_ms,
      .min = 1000,
      .max = TOKEN_MAX_LIFETIME_S * 1000,
      .no_variable = true,
      .help = "How long it lasts; without this, until revoked." },
    { .name = "json",
      .type = FLAG_BOOL,
      .target = &as_json,
      .no_variable = true,
      .help = "Print the whole record as JSON, not the secret alone." },
    { 0 },
};

static const struct flag list_flags[] = {
    { .name = "json",
      .type = FLAG_BOOL,
      .target = &as_json,
      .no_variable = true,
      .help = "Print a line of JSON for each token." },
    { 0 },
};

static void print_json(struct arena *arena, const struct token *token, const char *secret)
{
    puts(json_text(arena, arena_json(arena, token_to_json(token, secret))));
}

static enum rc create(struct app *app, const struct strings *arguments, struct err *err)
{
    (void)arguments;
    if (!order.name || !order.role) {
        err_set(err, RC_BAD_REQUEST, "a token needs --name and --role");
        return err_hint(err, "For example: ckptd token create --name alice --role write --projects 'team-*'");
    }
    order.lifetime_s = lifetime_ms / 1000;
    struct issued_token issued;
    if (tokens_create(&(struct access){ .db = app->db }, app->arena, &access_local_caller, &order, &issued, err))
        return err->code;
    if (as_json)
        print_json(app->arena, &issued.token, issued.secret);
    else
        puts(issued.secret);
    return RC_OK;
}

static void print_row(const struct token *token)
{
    char expires[TIME_TEXT_SIZE] = "never";
    char used[TIME_TEXT_SIZE] = "never";
    if (token->expires_at_us)
        clock_format(token->expires_at_us, expires);
    if (token->last_used_at_us)
        clock_format(token->last_used_at_us, used);
    printf("%-16s  %-20s  %-5s  %-5s  %-16.16s  %-16.16s  ", token->id, token->name, scope_name(token->role),
           token->gated ? "yes" : "no", token->expired ? "expired" : expires, used);
    for (size_t i = 0; i < token->projects.count; i++)
        printf("%s%s", i ? "," : "", token->projects.items[i]);
    for (size_t i = 0; i < token->also_reads.count; i++)
        printf("%s%s", i ? "," : "; reads ", token->also_reads.items[i]);
    if (token->person_name)
        printf("; belongs to %s", token->person_name);
    putchar('\n');
}

static enum rc list(struct app *app, const struct strings *arguments, struct err *err)
{
    (void)arguments;
    struct tokens tokens;
    if (tokens_list(&(struct access){ .db = app->db }, app->arena, &access_local_caller, 0, SIZE_MAX, &tokens, err))
        return err->code;
    if (!as_json)
        printf("%-16s  %-20s  ROLE   GATED  %-16s  %-16s  PROJECTS\n", "ID", "NAME", "EXPIRES (UTC)",
               "LAST USED (UTC)");
    for (size_t i = 0; i < tokens.count; i++) {
        if (as_json)
            print_json(app->arena, &tokens.items[i], NULL);
        else
            print_row(&tokens.items[i]);
    }
    return RC_OK;
}

static enum rc revoke_by_id(struct app *app, const struct strings *arguments, struct err *err)
{
    return tokens_revoke(&(struct access){ .db = app->db }, app->arena, &access_local_caller, arguments->items[0], err);
}

static const struct command commands[] = {
    { .name = "token create",
      .help = "Make a token and print it.",
      .details = "The secret is shown only now, since the database keeps just its SHA-256. The token commands need no "
                 "token and no running server, so this also replaces a lost admin token.",
      .needs = "database",
      .flags = create_flags,
      .run = create },
    { .name = "token list",
      .help = "List the tokens that are not revoked.",
      .needs = "database",
      .flags = list_flags,
      .run = list },
    { .name = "token revoke",
      .arguments = "ID",
      .help = "End a token, at once and on every server.",
      .details = "A transfer that has begun runs to its end. Tokens that this one created stay valid: `ckptd token "
                 "list --json` shows them by `created_by`.",
      .needs = "database",
      .run = revoke_by_id },
    { 0 },
};

const struct feature token_commands_feature = { .name = "token-commands", .commands = commands };
