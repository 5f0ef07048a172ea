#include <string.h>
#include <strings.h>

#include "server/http/exchange.h"

const char *request_param(const struct request *req, const char *name)
{
    const struct router_entry *entry = req->exchange->entry;
    return entry ? router_param(entry, req->arena, &req->segments, name) : NULL;
}

const char *request_header(const struct request *req, const char *name)
{
    const char *value = MHD_lookup_connection_value(req->exchange->connection, MHD_HEADER_KIND, name);
    if (!value)
        return NULL;
    size_t length = strlen(value);
    while (length && (value[length - 1] == ' ' || value[length - 1] == '\t'))
        length--;
    return arena_strndup(req->arena, value, length);
}

const char *request_credentials(const struct request *req, const char *scheme)
{
    const char *header = request_header(req, "Authorization");
    size_t length = strlen(scheme);
    if (!header || strncasecmp(header, scheme, length) != 0 || header[length] != ' ')
        return NULL;
    return header + length + strspn(header + length, " ");
}

const char *request_cookie(const struct request *req, const char *name)
{
    return arena_strdup(req->arena, MHD_lookup_connection_value(req->exchange->connection, MHD_COOKIE_KIND, name));
}

const struct query_item *request_query_items(const struct request *req, size_t *out_count)
{
    *out_count = req->exchange->query.count;
    return req->exchange->query.items;
}

const char *request_query(const struct request *req, const char *name)
{
    const struct query *query = &req->exchange->query;
    for (size_t i = 0; i < query->count; i++) {
        if (text_equal(query->items[i].name, name))
            return query->items[i].value;
    }
    return NULL;
}

struct strings request_query_all(const struct request *req, const char *name)
{
    const struct query *query = &req->exchange->query;
    struct strings values = { 0 };
    for (size_t i = 0; i < query->count; i++) {
        if (text_equal(query->items[i].name, name))
            strings_add(req->arena, &values, query->items[i].value);
    }
    return values;
}

enum rc request_query_bool(const struct request *req, const char *name, bool *out, struct err *err)
{
    const struct query *query = &req->exchange->query;
    for (size_t i = 0; i < query->count; i++) {
        const struct query_item *item = &query->items[i];
        if (!text_equal(item->name, name))
            continue;
        /* `force=$UNSET` must not mean yes. */
        if (parse_bool(item->bare ? "1" : item->value, out))
            return RC_OK;
        err_set(err, RC_BAD_REQUEST, "%s must be 1 or 0, not '%.100s'", name, item->value);
        return err_hint(err, "Write %s=1, or leave it out.", name);
    }
    return RC_OK;
}

enum rc request_query_int(const struct request *req, const char *name, int64_t min, int64_t max, int64_t *out,
                          struct err *err)
{
    const char *text = request_query(req, name);
    int64_t value = 0;
    if (!text)
        return RC_OK;
    if (!parse_i64(text, &value) || value < min || value > max) {
        err_set(err, RC_BAD_REQUEST, "%s must be a whole number from %lld to %lld, not '%.100s'", name, (long long)min,
                (long long)max, text);
        return err_hint(err, "Write, for example, %s=%lld.", name, (long long)(value > max ? max : min));
    }
    *out = value;
    return RC_OK;
}

uint64_t request_body_size(const struct request *req)
{
    return req->exchange->body_size;
}

bool request_expects_continue(const struct request *req)
{
    return req->exchange->expects_continue;
}

const char *request_body(const struct request *req, size_t *out_length)
{
    *out_length = req->exchange->body.length;
    return buf_text(&req->exchange->body);
}

enum rc request_json(struct request *req, json_t **out, struct err *err)
{
    const struct buf *body = &req->exchange->body;
    json_t *value = NULL;
    if (body->length == 0)
        value = json_object();
    else if (body_claim_parsing(req->exchange, err) ||
             json_parse(body->data, body->length, (unsigned)req->exchange->server->config->max_json_depth, &value, err))
        return err->code;
    *out = arena_json(req->arena, value);
    return RC_OK;
}

enum rc request_fields(struct request *req, const struct field *fields, struct err *err)
{
    json_t *body = NULL;
    if (request_json(req, &body, err))
        return err->code;
    return fields_read(req->arena, body, "the body", fields, err);
}
