#include "server/api/openapi.h"

#include <ctype.h>
#include <string.h>

#include "common/assets.h"
#include "common/json.h"
#include "server/events/actions.h"

extern const struct asset description_assets[];
extern const struct asset schema_assets[];

static enum rc load_schemas(json_t *schemas, struct err *err)
{
    for (const struct asset *file = schema_assets; file->name; file++) {
        AUTO_JSON json_t *named = NULL;
        if (json_parse(file->data, file->size, JSON_DEFAULT_MAX_DEPTH, &named, err))
            return err_set(err, RC_INTERNAL, "schemas/%s: %s", file->name, err->message);
        size_t expected = json_object_size(schemas) + json_object_size(named);
        json_object_update(schemas, named);
        if (json_object_size(schemas) != expected)
            return err_set(err, RC_INTERNAL, "schemas/%s repeats a name from another file", file->name);
    }
    return RC_OK;
}

static enum rc load_topics(json_t *topics, struct err *err)
{
    for (const struct asset *file = description_assets; file->name; file++) {
        json_t *topic = NULL;
        if (json_parse(file->data, file->size, JSON_DEFAULT_MAX_DEPTH, &topic, err))
            return err_set(err, RC_INTERNAL, "descriptions/%s: %s", file->name, err->message);
        json_array_append_new(topics, topic);
    }
    return RC_OK;
}

/* `kinds` is "bytes", "text" or a schema's name, or several of them with `|` between. */
static json_t *content_of(struct arena *arena, const char *kinds)
{
    json_t *content = json_object();
    AUTO_JSON json_t *choices = json_array();
    struct strings names = strings_split(arena, kinds, '|');
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (text_equal(name, "bytes"))
            json_object_set_new(content, "application/octet-stream",
                                json_pack("{s:{s:s, s:s}}", "schema", "type", "string", "format", "binary"));
        else if (text_equal(name, "text"))
            json_object_set_new(content, "text/plain", json_pack("{s:{s:s}}", "schema", "type", "string"));
        else
            json_array_append_new(choices, json_pack("{s:s+}", "$ref", "#/components/schemas/", name));
    }
    if (json_array_size(choices) == 1)
        json_object_set_new(content, "application/json", json_pack("{s:O}", "schema", json_array_get(choices, 0)));
    else if (json_array_size(choices) > 1)
        json_object_set_new(content, "application/json", json_pack("{s:{s:O}}", "schema", "anyOf", choices));
    return content;
}

static json_t *responses_of(struct arena *arena, const struct route_table *table, const struct route *route)
{
    json_t *responses = json_object();
    struct strings outcomes = strings_split(arena, route->returns ? route->returns : "", ' ');
    for (size_t i = 0; i < outcomes.count; i++) {
        const char *outcome = outcomes.items[i];
        const char *colon = strchr(outcome, ':');
        json_t *response = json_pack("{s:s}", "description", outcome[0] == '2' ? "Success" : "See the headers");
        if (colon)
            json_object_set_new(response, "content", content_of(arena, colon + 1));
        json_object_set_new(responses, arena_strndup(arena, outcome, strcspn(outcome, ":")), response);
    }
    json_t *failure = json_pack("{s:s}", "description", "A refusal or a failure");
    const char *errors = table->render_error ? table->errors : "Error";
    if (errors)
        json_object_set_new(failure, "content", content_of(arena, errors));
    json_object_set_new(responses, "default", failure);
    return responses;
}

static json_t *query_parameter(struct arena *arena, const char *rule)
{
    size_t stem = strcspn(rule, "*+");
    const char *name = arena_strndup(arena, rule, stem);
    json_t *text = json_pack("{s:s}", "type", "string");
    if (rule[stem] == '+')
        return json_pack("{s:s, s:s, s:{s:s, s:o}}", "name", name, "in", "query", "schema", "type", "array", "items",
                         text);
    if (rule[stem] != '*')
        return json_pack("{s:s, s:s, s:o}", "name", name, "in", "query", "schema", text);
    /* An exploded object is how OpenAPI says that the client chooses the names. */
    return json_pack("{s:s, s:s, s:b, s:{s:s, s:{s:s}, s:o}}", "name", arena_printf(arena, "%s*", name), "in", "query",
                     "explode", true, "schema", "type", "object", "propertyNames", "pattern",
                     arena_printf(arena, "^%s", name), "additionalProperties", text);
}

static json_t *parameters_of(struct arena *arena, const struct route *route)
{
    json_t *parameters = json_array();
    for (const char *open = strchr(route->path, '{'); open; open = strchr(open + 1, '{')) {
        size_t length = strcspn(open + 1, ".}");
        json_t *parameter = json_pack("{s:s%, s:s, s:b, s:{s:s}}", "name", open + 1, length, "in", "path", "required",
                                      true, "schema", "type", "string");
        if (open[1 + length] == '.')
            json_object_set_new(parameter, "description", json_string("The rest of the path; may hold `/`."));
        json_array_append_new(parameters, parameter);
    }
    struct strings rules = strings_split(arena, route->query ? route->query : "", ' ');
    for (size_t i = 0; i < rules.count; i++) {
        if (!text_equal(rules.items[i], "*"))
            json_array_append_new(parameters, query_parameter(arena, rules.items[i]));
    }
    return parameters;
}

static char *lower_case(char *text)
{
    for (char *cursor = text; *cursor; cursor++)
        *cursor = (char)tolower((unsigned char)*cursor);
    return text;
}

/* PUT /v1/runs/{project} becomes put_v1_runs_project. */
static const char *operation_id(struct arena *arena, const struct route *route)
{
    AUTO_BUF struct buf id = { 0 };
    buf_puts(&id, route->method);
    for (const char *cursor = route->path; *cursor; cursor++) {
        if (isalnum((unsigned char)*cursor))
            buf_putc(&id, *cursor);
        else if (*cursor == '/')
            buf_putc(&id, '_');
    }
    return lower_case(arena_strdup(arena, id.data));
}

static json_t *operation_of(struct arena *arena, const struct route_table *table, const struct route *route)
{
    json_t *operation = json_pack("{s:s*, s:s, s:s, s:o, s:o}", "summary", route->summary, "operationId",
                                  operation_id(arena, route), "x-scope", scope_name(route->scope), "parameters",
                                  parameters_of(arena, route), "responses", responses_of(arena, table, route));
    if (route->takes)
        json_object_set_new(operation, "requestBody", json_pack("{s:o}", "content", content_of(arena, route->takes)));
    if (route->scope == SCOPE_PUBLIC)
        json_object_set_new(operation, "security", json_array());
    return operation;
}

/* Leaves `object` alone if there is no value. */
static void set_given(json_t *object, const char *name, json_t *value)
{
    if (value)
        json_object_set(object, name, value);
}

static void describe_parameters(json_t *parameters, const json_t *words, const json_t *topic, const json_t *common)
{
    const json_t *const weakest_first[] = { common, topic, words };
    for (size_t i = 0; i < json_array_size(parameters); i++) {
        json_t *parameter = json_array_get(parameters, i);
        const char *name = json_member_text(parameter, "name");
        bool in_query = text_equal(json_member_text(parameter, "in"), "query");
        for (size_t j = 0; in_query && j < COUNT_OF(weakest_first); j++)
            set_given(parameter, "description", json_object_get(json_object_get(weakest_first[j], "query"), name));
    }
    const char *name = NULL;
    json_t *text = NULL;
    json_object_foreach (json_object_get(words, "headers"), name, text)
        json_array_append_new(parameters, json_pack("{s:s, s:s, s:O, s:{s:s}}", "name", name, "in", "header",
                                                    "description", text, "schema", "type", "string"));
}

static void describe(json_t *operation, const json_t *topics, const char *method_and_path)
{
    for (size_t i = 0; i < json_array_size(topics); i++) {
        const json_t *topic = json_array_get(topics, i);
        const json_t *words = json_object_get(json_object_get(topic, "routes"), method_and_path);
        if (!words)
            continue;
        json_object_set_new(operation, "tags", json_pack("[O]", json_object_get(topic, "tag")));
        set_given(operation, "description", json_object_get(words, "description"));
        set_given(operation, "x-errors", json_object_get(words, "errors"));
        set_given(json_object_get(operation, "requestBody"), "description", json_object_get(words, "body"));
        describe_parameters(json_object_get(operation, "parameters"), words, topic, json_array_get(topics, 0));
    }
}

static void add_route(struct arena *arena, json_t *paths, const json_t *topics, const struct route_table *table,
                      const struct route *route)
{
    const char *dots = strstr(route->path, "...}");
    const char *path = dots ? arena_printf(arena, "%.*s}", (int)(dots - route->path), route->path) : route->path;
    const char *method = lower_case(arena_strdup(arena, route->method));
    if (!json_object_get(paths, path))
        json_object_set_new(paths, path, json_object());
    json_t *operations = json_object_get(paths, path);
    if (json_object_get(operations, method))
        return;
    json_t *operation = operation_of(arena, table, route);
    describe(operation, topics, arena_printf(arena, "%s %s", route->method, path));
    json_object_set_new(operations, method, operation);
}

enum rc openapi_build(struct arena *arena, const struct route_table *tables, size_t table_count, const char *base_url,
                      json_t **out, struct err *err)
{
    AUTO_JSON json_t *schemas = json_object();
    AUTO_JSON json_t *topics = json_array();
    if (load_schemas(schemas, err) || load_topics(topics, err))
        return err->code;
    json_object_set_new(json_object_get(schemas, "Event"), "x-actions", actions_to_json());

    AUTO_JSON json_t *paths = json_object();
    for (size_t i = 0; i < table_count; i++) {
        for (const struct route *route = tables[i].routes; route->method; route++) {
            if (route->summary || (route->handle && text_starts(route->path, "/v1/")))
                add_route(arena, paths, topics, &tables[i], route);
        }
    }

    json_t *info = json_pack("{s:s, s:s, s:s}", "title", "ckptd", "version", ckptd_version, "description",
                             "A checkpoint registry. `x-scope` is the least role that an operation needs, and "
                             "`x-errors` explains the error codes that are particular to it.");
    json_t *schemes = json_pack("{s:{s:s, s:s}, s:{s:s, s:s}}", "bearer", "type", "http", "scheme", "bearer", "basic",
                                "type", "http", "scheme", "basic");
    *out = json_pack("{s:s, s:o, s:[{s:s}], s:[{s:[]}, {s:[]}], s:O, s:{s:O, s:o}}", "openapi", "3.1.0", "info", info,
                     "servers", "url", base_url, "security", "bearer", "basic", "paths", paths, "components", "schemas",
                     schemas, "securitySchemes", schemes);
    return RC_OK;
}
