#include "clients/cli/ui/table.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/text.h"

struct cell {
    const char *text;
    enum style style;
};

struct column {
    size_t width;
    bool to_the_right;
};

struct table {
    struct arena *arena;
    struct column *columns;
    size_t column_count;
    struct cell *cells; /* the headings come first */
    size_t cell_count;
    bool has_headings;
};

struct table *table_new(struct arena *arena, const char *headings)
{
    struct table *table = ARENA_NEW(arena, struct table, 1);
    table->arena = arena;
    char *rest = arena_strdup(arena, headings);
    do {
        const char *heading = strsep(&rest, ",");
        table_add_column(table, heading + (*heading == '>'), *heading == '>');
    } while (rest);
    return table;
}

void table_add_column(struct table *table, const char *heading, bool to_the_right)
{
    table->columns = arena_grow(table->arena, table->columns, table->column_count, sizeof *table->columns);
    table->columns[table->column_count++] = (struct column){ .to_the_right = to_the_right };
    table->has_headings |= *heading != '\0';
    table_styled(table, STYLE_BOLD, heading);
}

void table_styled(struct table *table, enum style style, const char *text)
{
    struct column *column = &table->columns[table->cell_count % table->column_count];
    column->width = max_u64(column->width, term_text_width(text));
    table->cells = arena_grow(table->arena, table->cells, table->cell_count, sizeof *table->cells);
    table->cells[table->cell_count++] = (struct cell){ text, style };
}

void table_cell(struct table *table, const char *text)
{
    table_styled(table, STYLE_PLAIN, text);
}

void table_print(const struct table *table)
{
    size_t across = table->column_count;
    for (size_t first = table->has_headings ? 0 : across; first + across <= table->cell_count; first += across) {
        AUTO_BUF struct buf line = { 0 };
        size_t owed = 0; /* spaces are written only before text, so no line ends in them */
        for (size_t i = 0; i < across; i++) {
            const struct cell *cell = &table->cells[first + i];
            size_t padding = table->columns[i].width - term_text_width(cell->text);
            owed += table->columns[i].to_the_right ? padding : 0;
            if (*cell->text) {
                buf_printf(&line, "%*s", (int)owed, "");
                term_paint(&line, stdout, cell->style, cell->text);
                owed = 0;
            }
            owed += 2 + (table->columns[i].to_the_right ? 0 : padding);
        }
        term_put(stdout, &line);
    }
}

const char *show_int(struct arena *arena, int64_t number)
{
    return arena_printf(arena, "%lld", (long long)number);
}

const char *show_size(struct arena *arena, int64_t bytes)
{
    return format_size((uint64_t)bytes, arena_alloc(arena, NUMBER_TEXT_SIZE, 1));
}

const char *show_count(struct arena *arena, size_t count, const char *noun)
{
    return arena_printf(arena, "%zu %s%s", count, noun, plural(count));
}

const char *show_duration(struct arena *arena, int64_t seconds)
{
    long long minutes = seconds / 60;
    long long hours = minutes / 60;
    if (hours >= 48)
        return arena_printf(arena, "%lldd", hours / 24);
    if (hours)
        return arena_printf(arena, "%lldh%02lldm", hours, minutes % 60);
    if (minutes)
        return arena_printf(arena, "%lldm%02llds", minutes, (long long)seconds % 60);
    return arena_printf(arena, "%llds", (long long)seconds);
}

const char *show_time(struct arena *arena, const char *rfc3339)
{
    int64_t then_us = 0;
    if (!rfc3339 || !clock_parse(rfc3339, &then_us))
        return "-";
    if (!term_is_live(stdout))
        return arena_printf(arena, "%.19sZ", clock_format(then_us, (char[TIME_TEXT_SIZE]){ 0 }));
    int64_t ago_s = (clock_unix_us() - then_us) / 1000000;
    return ago_s < 0 ? arena_printf(arena, "in %s", show_duration(arena, -ago_s))
                     : arena_printf(arena, "%s ago", show_duration(arena, ago_s));
}

static const char *show_scalar(struct arena *arena, const json_t *value)
{
    if (!value || json_is_null(value))
        return "-";
    if (json_is_real(value))
        return arena_printf(arena, "%.5g", json_real_value(value));
    return json_is_string(value) ? json_string_value(value) : json_text(arena, value);
}

const char *show_value(struct arena *arena, const json_t *value)
{
    if (!json_is_array(value) && !json_is_object(value))
        return show_scalar(arena, value);
    AUTO_BUF struct buf text = { 0 };
    size_t index = 0;
    const char *key = NULL;
    json_t *item = NULL;
    json_array_foreach (value, index, item)
        buf_printf(&text, "%s%s", index ? ", " : "", show_scalar(arena, item));
    json_object_foreach ((json_t *)value, key, item)
        buf_printf(&text, "%s%s=%s", text.length ? " " : "", key, show_scalar(arena, item));
    return text.length ? arena_strdup(arena, text.data) : "-";
}

const char *show_member(struct arena *arena, const json_t *object, const char *key)
{
    return show_value(arena, json_object_get(object, key));
}
