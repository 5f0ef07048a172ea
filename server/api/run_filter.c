#include "server/api/run_filter.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "common/json.h"
#include "common/names.h"

#define OPERATOR_BYTES "=!<>"

struct parser {
    struct arena *arena;
    const char *text;
    const char *at;
    bool follows_comparison; /* it starts with `m.`, so the comparison decides which value of the curve counts */
    struct condition *condition;
};

static enum rc refuse(const struct parser *parser, const char *reason, const char *hint, struct err *err)
{
    err_set(err, RC_BAD_REQUEST, "the condition '%s' %s", parser->text, reason);
    return err_hint(err, "%s", hint);
}

/* Moves past `word`, and any spaces before it, if it comes next. */
static bool take(struct parser *parser, const char *word)
{
    const char *at = parser->at + strspn(parser->at, " ");
    if (!text_starts(at, word))
        return false;
    parser->at = at + strlen(word);
    return true;
}

static char *take_trimmed(struct parser *parser, size_t length)
{
    const char *start = parser->at;
    parser->at += length;
    while (length && start[length - 1] == ' ')
        length--;
    return arena_strndup(parser->arena, start, length);
}

/* Skips spaces, and tells whether a quote follows them. */
static bool reach_quote(struct parser *parser)
{
    parser->at += strspn(parser->at, " ");
    return *parser->at == '"' || *parser->at == '\'';
}

/* Double quotes hold a JSON string, and single quotes hold their text as it is. */
static enum rc read_quoted(struct parser *parser, const char **out, struct err *err)
{
    const char *start = parser->at;
    const char *end = start + 1;
    while (*end && *end != *start)
        end += *start == '"' && *end == '\\' && end[1] ? 2 : 1;
    if (!*end)
        return refuse(parser, "has a quote that is not closed", "close it, as in config.name=\"big run\"", err);
    parser->at = end + 1;
    size_t length = (size_t)(parser->at - start);
    const char *text =
        *start == '"' ? json_string_value(json_parse_stored(parser->arena, arena_strndup(parser->arena, start, length)))
                      : arena_strndup(parser->arena, start + 1, length - 2);
    if (!text)
        return refuse(parser, "has text in double quotes that is not a JSON string",
                      "write a backslash as \\\\, or use single quotes", err);
    *out = text;
    return RC_OK;
}

static enum rc read_subject(struct parser *parser, struct err *err)
{
    static const char *const prefixes[] = {
        [SUBJECT_CONFIG] = "config.",
        [SUBJECT_LAST] = "last.",
        [SUBJECT_MIN] = "min.",
        [SUBJECT_MAX] = "max.",
    };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (take(parser, prefixes[i])) {
            parser->condition->subject = (enum condition_subject)i;
            return RC_OK;
        }
    parser->follows_comparison = take(parser, "m.");
    parser->condition->subject = SUBJECT_LAST;
    if (parser->follows_comparison)
        return RC_OK;
    return refuse(parser, "names neither a config's key nor a metric",
                  "start with config., m., last., min. or max., as in config.optim.lr>0.001 or m.val_loss<2", err);
}

static enum rc read_key(struct parser *parser, struct err *err)
{
    struct condition *condition = parser->condition;
    if (!reach_quote(parser))
        condition->key = take_trimmed(parser, strcspn(parser->at, OPERATOR_BYTES));
    else if (read_quoted(parser, &condition->key, err))
        return err->code;
    if (!*condition->key)
        return refuse(parser, "has no name after its dot", "write config.KEY or m.METRIC, as in m.val_loss<2", err);
    if (condition->subject != SUBJECT_CONFIG)
        return name_check_metric(condition->key, err);
    if (strlen(condition->key) > CONFIG_KEY_MAX_BYTES)
        return refuse(parser, arena_printf(parser->arena, "has a key of more than %d bytes", CONFIG_KEY_MAX_BYTES),
                      "give the value a shorter key in the config", err);
    return RC_OK;
}

static enum rc read_comparison(struct parser *parser, struct err *err)
{
    /* `m.NAME` means the value by which `sort=` would rank in that direction. Longer signs come first. */
    static const struct {
        const char *sign;
        enum filter_comparison comparison;
        enum condition_subject of_curve;
    } operators[] = {
        { "==", COMPARE_EQUAL, SUBJECT_LAST },  { "!=", COMPARE_UNEQUAL, SUBJECT_LAST },
        { "<=", COMPARE_AT_MOST, SUBJECT_MIN }, { ">=", COMPARE_AT_LEAST, SUBJECT_MAX },
        { "=", COMPARE_EQUAL, SUBJECT_LAST },   { "<", COMPARE_BELOW, SUBJECT_MIN },
        { ">", COMPARE_ABOVE, SUBJECT_MAX },
    };
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (take(parser, operators[i].sign)) {
            parser->condition->comparison = operators[i].comparison;
            if (parser->follows_comparison)
                parser->condition->subject = operators[i].of_curve;
            return RC_OK;
        }
    return refuse(parser, "has no operator after its name",
                  "use =, !=, <, <=, > or >=; in a shell, put the condition in quotes: 'm.val_loss<2'", err);
}

/* The text as a decimal, or NULL if it is none. The `+` of 1e+03 reaches us as a space if a URL did not escape it. */
static const char *as_decimal(struct arena *arena, const char *text)
{
    char *number = arena_strdup(arena, text);
    char *space = strchr(number, ' ');
    if (space && space > number && (space[-1] == 'e' || space[-1] == 'E'))
        *space = '+';
    regex_t pattern;
    if (regcomp(&pattern, DECIMAL_PATTERN, REG_EXTENDED | REG_NOSUB) != 0)
        abort(); /* The pattern is sound, so memory has run out. */
    bool matches = regexec(&pattern, number, 0, NULL, 0) == 0;
    regfree(&pattern);
    return matches ? number : NULL;
}

static enum rc read_bare(struct parser *parser, const char *text, struct err *err)
{
    static const struct {
        const char *json;
        const char *python;
        enum operand_kind kind;
    } words[] = {
        { "true", "True", OPERAND_WORD },      { "false", "False", OPERAND_WORD },
        { "null", "None", OPERAND_WORD },      { "NaN", "nan", OPERAND_WORD },
        { "Infinity", "inf", OPERAND_NUMBER }, { "-Infinity", "-inf", OPERAND_NUMBER },
    };
    struct condition *condition = parser->condition;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (text_equal(text, words[i].json) || text_equal(text, words[i].python)) {
            condition->kind = words[i].kind;
            condition->operand = words[i].json;
            condition->python_operand = words[i].python;
            return RC_OK;
        }
    if (!*text)
        return refuse(parser, "has no value", "give one after the operator; empty text is written \"\"", err);
    if (strpbrk(text, "=<>"))
        return refuse(parser, "has more than one operator",
                      "use one of =, !=, <, <=, > and >=, give each condition by itself, and put text in quotes", err);
    const char *decimal = as_decimal(parser->arena, text);
    if (!decimal && condition->subject == SUBJECT_CONFIG && comparison_orders(condition->comparison))
        return refuse(parser, "orders by something that is not a number",
                      "to order by text, put it in quotes, as in config.date>=\"2026-01-01\"", err);
    condition->kind = decimal ? OPERAND_NUMBER : OPERAND_TEXT;
    condition->operand = decimal ? decimal : text;
    return RC_OK;
}

static enum rc read_operand(struct parser *parser, struct err *err)
{
    struct condition *condition = parser->condition;
    if (reach_quote(parser)) {
        condition->kind = OPERAND_TEXT;
        if (read_quoted(parser, &condition->operand, err))
            return err->code;
        if (parser->at[strspn(parser->at, " ")])
            return refuse(parser, "goes on after its value", "give each condition by itself", err);
        return RC_OK;
    }
    const char *text = take_trimmed(parser, strlen(parser->at));
    if (*text == '{')
        return refuse(parser, "compares with an object", "name one of its members, as in config.optim.lr=0.001", err);
    if (*text != '[')
        return read_bare(parser, text, err);
    condition->kind = OPERAND_LIST;
    condition->operand = json_text(parser->arena, json_parse_stored(parser->arena, text));
    if (!condition->operand)
        return refuse(parser, "has a list that is not JSON", "write it as [0.9, 0.999], or put text in quotes", err);
    return RC_OK;
}

static enum rc check_operand(const struct parser *parser, struct err *err)
{
    const struct condition *condition = parser->condition;
    bool is_nan = condition->kind == OPERAND_WORD && text_equal(condition->operand, "NaN");
    if (condition->subject != SUBJECT_CONFIG && condition->kind != OPERAND_NUMBER && !is_nan)
        return refuse(parser, "compares a metric with something that is not a number",
                      "give a number without quotes, as in m.val_loss<2", err);
    if (comparison_orders(condition->comparison) &&
        (condition->kind == OPERAND_WORD || condition->kind == OPERAND_LIST))
        return refuse(parser, "orders by a value that has no order", "use = or != with that value", err);
    return RC_OK;
}

static enum rc parse_condition(struct arena *arena, const char *text, struct condition *out, struct err *err)
{
    size_t length = strlen(text);
    if (length > CONDITION_MAX_BYTES) {
        err_set(err, RC_BAD_REQUEST, "a condition has %zu bytes, and the limit is %d", length, CONDITION_MAX_BYTES);
        return err_hint(err, "to match the start of long text, give a range with >= and <");
    }
    struct parser parser = { .arena = arena, .text = text, .at = text, .condition = out };
    if (read_subject(&parser, err) || read_key(&parser, err) || read_comparison(&parser, err) ||
        read_operand(&parser, err))
        return err->code;
    return check_operand(&parser, err);
}

enum rc run_filter_parse(struct arena *arena, const struct strings *texts, struct run_filter *out, struct err *err)
{
    if (texts->count > FILTER_MAX_CONDITIONS) {
        err_set(err, RC_BAD_REQUEST, "there are %zu conditions, and the limit is %d", texts->count,
                FILTER_MAX_CONDITIONS);
        return err_hint(err, "send those that narrow the list most, and check the rest on the reply");
    }
    struct condition *conditions = ARENA_NEW(arena, struct condition, texts->count);
    for (size_t i = 0; i < texts->count; i++)
        if (parse_condition(arena, texts->items[i], &conditions[i], err))
            return err->code;
    *out = (struct run_filter){ conditions, texts->count };
    return RC_OK;
}

void run_filter_add_metrics(struct arena *arena, const struct run_filter *filter, struct strings *names)
{
    for (size_t i = 0; i < filter->count; i++) {
        const struct condition *condition = &filter->conditions[i];
        if (condition->subject != SUBJECT_CONFIG && !strings_contain(names, condition->key))
            strings_add(arena, names, condition->key);
    }
}
