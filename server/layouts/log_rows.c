#include "server/layouts/log_rows.h"

#include <string.h>

#include "common/json_scan.h"
#include "common/text.h"

enum {
    MOST_COLUMNS = 4096
};

static struct strings split_cells(struct arena *arena, const char *line, const char *separator)
{
    struct strings cells = { 0 };
    for (const char *at = line; cells.count < MOST_COLUMNS; at++) {
        const char *end = at + strcspn(at, separator);
        const char *start = at + strspn(at, " \"");
        size_t length = start < end ? (size_t)(end - start) : 0;
        while (length && strchr(" \"\r", start[length - 1]))
            length--;
        strings_add(arena, &cells, arena_strndup(arena, start, length));
        if (!*(at = end))
            break;
    }
    return cells;
}

static json_t *csv_row(struct arena *arena, const struct strings *header, const struct strings *cells)
{
    json_t *row = arena_json(arena, json_object());
    for (size_t i = 0; i < cells->count && cells->count == header->count; i++) {
        double number;
        json_object_set_new(row, header->items[i],
                            parse_double(cells->items[i], &number) ? json_from_double(number)
                                                                   : json_from_text(cells->items[i]));
    }
    return row;
}

static void take_document(json_t *document, void (*take)(void *context, json_t *row), void *context)
{
    const char *key;
    json_t *member;
    json_object_foreach (document, key, member)
        for (size_t i = 0; i < json_array_size(member); i++)
            if (json_is_object(json_array_get(member, i)))
                take(context, json_array_get(member, i));
    if (json_is_object(document))
        take(context, document);
}

void log_rows_each(const char *text, void (*take)(void *context, json_t *row), void *context)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct strings header = { 0 };
    const char *separator = ",";
    text += text_bom_length(text);
    for (const char *at = text; *(at += strspn(at, "\r\n")); at += strcspn(at, "\n")) {
        AUTO_ARENA struct arena *scratch = arena_new();
        const char *line = arena_strndup(scratch, at, strcspn(at, "\n"));
        if (*line == '{') {
            take_document(json_parse_stored(scratch, line), take, context);
        } else if (!header.count) {
            separator = strchr(line, '\t') ? "\t" : strchr(line, ';') ? ";" : ",";
            header = split_cells(arena, line, separator);
        } else {
            struct strings cells = split_cells(scratch, line, separator);
            take(context, csv_row(scratch, &header, &cells));
        }
    }
}

uint64_t log_rows_memory(const char *text)
{
    uint64_t most = 0;
    for (const char *at = text; *(at += strspn(at, "\r\n")); at += strcspn(at, "\n")) {
        size_t length = strcspn(at, "\n");
        most = max_u64(most, length + json_parse_cost(at, length));
    }
    return most;
}
