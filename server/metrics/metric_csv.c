/* Rows in CSV, with any common separator and line end, and perhaps a title above the header. */
#include <stdlib.h>
#include <string.h>

#include "common/json.h"
#include "server/metrics/metric_cells.h"
#include "server/metrics/sheet_numbers.h"

#define SEPARATORS ",;\t|"

enum {
    MOST_LINES_ABOVE_HEADER = 50,
    MOST_COLUMNS = RUN_MOST_CURVES + 100,
    /* A record is copied as it is scanned, and a header again for its names and to find two of the same. */
    RECORD_COPIES = 3,
};

/* Reads one record at a time. `fields` point into `text`, which the next record reuses. */
struct scanner {
    const char *at;
    char separator;
    size_t line; /* on which the record starts */
    size_t next_line;
    struct buf text;
    const char **fields;
    size_t count; /* less any empty ones at the end */
};

struct table {
    struct scanner *scanner;
    struct arena *header_arena; /* of `columns`, which a log may name anew any number of times */
    struct strings columns;
    enum decimal_mark mark;
    struct cell *cells;
    bool *is_label; /* for each column: it holds text, whatever that looks like */
};

static size_t line_end_length(const char *text)
{
    if (text[0] == '\r')
        return text[1] == '\n' ? 2 : 1;
    return text[0] == '\n';
}

static void trim(struct buf *text, size_t start)
{
    static const char *const BLANKS[] = { " ", "\t", "\u00a0", "\ufeff", "\u200b" };
    for (size_t before = 0; before != text->length;) {
        before = text->length;
        for (size_t i = 0; i < COUNT_OF(BLANKS); i++) {
            size_t size = strlen(BLANKS[i]);
            while (text->length >= start + size && memcmp(text->data + text->length - size, BLANKS[i], size) == 0)
                buf_truncate(text, text->length - size);
        }
    }
}

static const char *skip_blanks(const char *text, char separator)
{
    for (;;) {
        if (text[0] == ' ' || (text[0] == '\t' && separator != '\t'))
            text++;
        else if (text_starts(text, "\u00a0"))
            text += strlen("\u00a0");
        else if (text_starts(text, "\ufeff"))
            text += strlen("\ufeff");
        else
            return text;
    }
}

/* Returns false if the quote never closes. */
static bool scan_quoted(struct scanner *scanner)
{
    for (const char *at = scanner->at + 1; *at; at++) {
        if (*at == '"' && *++at != '"') {
            scanner->at = at;
            return true;
        }
        scanner->next_line += line_end_length(at) == 1;
        buf_putc(&scanner->text, *at);
    }
    return false;
}

static enum rc scan_field(struct scanner *scanner, struct err *err)
{
    size_t start = scanner->text.length;
    scanner->at = skip_blanks(scanner->at, scanner->separator);
    if (scanner->at[0] == '"' && !scan_quoted(scanner)) {
        err_set(err, RC_BAD_REQUEST, "line %zu: a quotation mark is never closed", scanner->line);
        return err_hint(err, "Close it, and write a quotation mark inside a cell twice.");
    }
    size_t length = strcspn(scanner->at, (const char[]){ scanner->separator, '\r', '\n', '\0' });
    buf_add(&scanner->text, scanner->at, length);
    scanner->at += length;
    trim(&scanner->text, start);
    buf_putc(&scanner->text, '\0');
    return RC_OK;
}

static enum rc scan_record(struct scanner *scanner, struct err *err)
{
    scanner->line = scanner->next_line;
    scanner->count = 0;
    buf_truncate(&scanner->text, 0);
    size_t scanned = 0;
    for (bool more = true; more; scanned++) {
        if (scanned == MOST_COLUMNS) {
            err_set(err, RC_TOO_LARGE, "line %zu has more than %d cells", scanner->line, MOST_COLUMNS);
            return err_hint(err, "Send the file with --data-binary: curl -d removes its line ends.");
        }
        if (scan_field(scanner, err))
            return err->code;
        more = scanner->at[0] == scanner->separator;
        scanner->at += more;
    }
    scanner->at += line_end_length(scanner->at);
    scanner->next_line++;

    const char *field = scanner->text.data;
    for (size_t i = 0; i < scanned; i++, field += strlen(field) + 1) {
        scanner->fields[i] = skip_blanks(field, '\0');
        if (scanner->fields[i][0])
            scanner->count = i + 1;
    }
    return RC_OK;
}

/* NumPy puts "# " before a header. Our own export puts ' before what a spreadsheet would run as a formula. */
static const char *column_name(const char *field, size_t index)
{
    if (index == 0 && field[0] == '#' && step_kind_of(skip_blanks(field + 1, '\0')))
        return skip_blanks(field + 1, '\0');
    return field + (field[0] == '\'' && field[1] && strchr("=+-@", field[1]));
}

/* The best step that the record would offer as a header. */
static enum step_kind header_kind(const struct scanner *scanner)
{
    enum step_kind best = NOT_A_STEP;
    for (size_t i = 0; scanner->count > 1 && i < scanner->count; i++) {
        enum step_kind kind = step_kind_of(column_name(scanner->fields[i], i));
        best = kind > best ? kind : best;
    }
    return best;
}

static bool has_number(const struct scanner *scanner)
{
    double number = 0;
    for (size_t i = 0; i < scanner->count; i++)
        if (parse_double(scanner->fields[i], &number))
            return true;
    return false;
}

static void rewind_to(struct scanner *scanner, const char *at, size_t line)
{
    scanner->at = at;
    scanner->next_line = line;
}

enum header_claim {
    NO_CLAIM,
    EPOCH_BESIDE_NUMBERS, /* more likely a line of settings, such as "epochs,10" */
    STEP_BESIDE_NUMBERS,  /* perhaps a row with the word "step" in a cell */
    EPOCH_AMONG_NAMES,
    STEP_AMONG_NAMES,
};

static enum header_claim claim_of(const struct scanner *scanner)
{
    enum step_kind kind = header_kind(scanner);
    if (kind == NOT_A_STEP)
        return NO_CLAIM;
    if (has_number(scanner))
        return kind == STEP_PROPER ? STEP_BESIDE_NUMBERS : EPOCH_BESIDE_NUMBERS;
    return kind == STEP_PROPER ? STEP_AMONG_NAMES : EPOCH_AMONG_NAMES;
}

/* Leaves the scanner, with the right separator, at the first line that has a step among its cells. A header with only
 * an epoch will do if no header with a step follows it. */
static enum rc find_header(struct scanner *scanner, const char *text, struct err *err)
{
    enum header_claim best = NO_CLAIM;
    struct scanner header = { 0 };
    bool settled = false;
    const char *at = text;
    for (size_t line = 1; *at && line <= MOST_LINES_ABOVE_HEADER && !settled; line++) {
        for (const char *separator = SEPARATORS; *separator && !settled; separator++) {
            AUTO_ERR struct err ignored = { 0 };
            scanner->separator = *separator;
            rewind_to(scanner, at, line);
            enum header_claim claim = scan_record(scanner, &ignored) == RC_OK ? claim_of(scanner) : NO_CLAIM;
            if (claim <= best)
                continue;
            best = claim;
            header = (struct scanner){ .at = at, .separator = *separator, .line = line };
            settled = claim == STEP_BESIDE_NUMBERS || claim == STEP_AMONG_NAMES;
        }
        at += strcspn(at, "\r\n");
        at += line_end_length(at);
    }
    if (best != NO_CLAIM) {
        scanner->separator = header.separator;
        rewind_to(scanner, header.at, header.line);
        return RC_OK;
    }
    size_t shown = min_u64(strcspn(text, "\r\n"), 80);
    err_set(err, RC_BAD_REQUEST, "the body is neither JSON nor CSV with an epoch or step column: it starts with '%.*s'",
            (int)shown, text);
    return err_hint(err, "Start CSV with a header such as step,loss and send it with --data-binary @FILE.");
}

static enum rc read_header(struct table *table, struct err *err)
{
    const struct scanner *scanner = table->scanner;
    AUTO_JSON json_t *seen = json_object();
    bool is_from_ray = false;
    arena_free(table->header_arena);
    struct arena *arena = table->header_arena = arena_new();
    table->columns = (struct strings){ 0 };
    for (size_t i = 0; i < scanner->count; i++) {
        const char *name = column_name(scanner->fields[i], i);
        if (name[0] && json_object_get(seen, name)) {
            err_set(err, RC_BAD_REQUEST, "line %zu: two columns are named '%.80s'", scanner->line, name);
            return err_hint(err, "Rename or remove one of them.");
        }
        json_object_set_new(seen, name, json_true());
        is_from_ray |= step_kind_of(name) == STEP_RAY_ITERATION;
        strings_add(arena, &table->columns, arena_strdup(arena, name));
    }
    for (size_t i = 0; i < table->columns.count; i++)
        table->is_label[i] = is_from_ray && is_ray_label(table->columns.items[i]);
    return RC_OK;
}

static enum rc refuse_mark(const struct scanner *scanner, const char *cell, const char *why, struct err *err)
{
    err_set(err, RC_BAD_REQUEST, "line %zu: %s %s", scanner->line, cell, why);
    return err_hint(err, "Write all numbers the same way. If they are, add decimal=comma or decimal=point to the URL.");
}

/* One pass over all cells. A comma that no cell explains is refused; a point that none explains is a decimal point. */
static enum rc find_mark(const struct table *table, enum decimal_mark *out, struct err *err)
{
    struct scanner *scanner = table->scanner;
    AUTO_ERR struct err doubt = { 0 };
    char plain[PLAIN_NUMBER_SIZE];
    while (*scanner->at) {
        if (scan_record(scanner, err))
            return err->code;
        for (size_t i = 0; i < scanner->count; i++) {
            const char *cell = table->is_label[i] ? "" : scanner->fields[i];
            enum decimal_mark mark = sheet_number_mark(cell);
            if (mark != DECIMAL_UNKNOWN && *out != DECIMAL_UNKNOWN && mark != *out)
                return refuse_mark(scanner, cell, "has another decimal mark than the numbers before it", err);
            if (mark != DECIMAL_UNKNOWN)
                *out = mark;
            else if (!doubt.code && strchr(cell, ',') && sheet_number_plain(cell, DECIMAL_COMMA, plain))
                refuse_mark(scanner, cell, "may have a decimal comma or a thousands separator", &doubt);
        }
    }
    if (*out == DECIMAL_UNKNOWN && doubt.code)
        return err_copy(err, &doubt);
    return RC_OK;
}

static enum rc read_cell(const struct table *table, size_t column, struct cell *out, struct err *err)
{
    const char *text = table->scanner->fields[column];
    enum decimal_mark other = table->mark == DECIMAL_COMMA ? DECIMAL_POINT : DECIMAL_COMMA;
    char plain[PLAIN_NUMBER_SIZE];
    *out = (struct cell){ .name = table->columns.items[column], .text = text };
    if (table->is_label[column])
        return RC_OK;
    if (sheet_number_plain(text, table->mark, plain))
        cell_read_number(out, plain);
    else if (sheet_number_plain(text, other, plain))
        return refuse_mark(table->scanner, text, "does not have the decimal mark that was asked for", err);
    else
        cell_read_number(out, text); /* NaN and the infinities */
    return RC_OK;
}

static enum rc read_row(struct row_reader *reader, struct table *table, struct err *err)
{
    const struct scanner *scanner = table->scanner;
    if (scanner->count > table->columns.count) {
        err_set(err, RC_BAD_REQUEST, "line %zu has %zu cells, but the header has %zu", scanner->line, scanner->count,
                table->columns.count);
        return err_hint(err, "Name every column, and put quotation marks around a cell that holds the separator.");
    }
    size_t count = 0;
    for (size_t i = 0; i < scanner->count; i++) {
        /* A column without a name is a data frame's index. */
        bool is_empty = !scanner->fields[i][0] || !table->columns.items[i][0];
        if (!is_empty && read_cell(table, i, &table->cells[count++], err))
            return err->code;
    }
    if (rows_add(reader, table->cells, count, err))
        return err_prefix(err, "line %zu", scanner->line);
    return RC_OK;
}

/* A log that was appended to after a restart repeats its header, perhaps with other columns. */
static bool is_header_again(const struct row_reader *reader, const struct scanner *scanner)
{
    return header_kind(scanner) >= reader->step_kind && !has_number(scanner);
}

static enum rc read_table(struct row_reader *reader, struct table *table, const char *text, struct err *err)
{
    struct scanner *scanner = table->scanner;
    if (find_header(scanner, text, err))
        return err->code;
    if (scan_record(scanner, err) || read_header(table, err))
        return err->code;
    reader->step_kind = header_kind(scanner);
    const char *rows = scanner->at;
    size_t rows_line = scanner->next_line;
    if (table->mark == DECIMAL_UNKNOWN && find_mark(table, &table->mark, err))
        return err->code;

    rewind_to(scanner, rows, rows_line);
    while (*scanner->at) {
        if (scan_record(scanner, err))
            return err->code;
        if (is_header_again(reader, scanner)) {
            if (read_header(table, err))
                return err->code;
        } else if (scanner->count && scanner->fields[0][0] != '#' && read_row(reader, table, err)) {
            return err->code;
        }
    }
    if (!batch_is_blank(&reader->builder))
        return RC_OK;
    err_set(err, RC_BAD_REQUEST, "the CSV has a header, but no rows with numbers beside the step");
    return err_hint(err, "Send the file with --data-binary @FILE: curl -d removes its line ends.");
}

/* With quotation marks a record can span lines, and one that is never closed runs to the end of the text. */
static size_t longest_record(const char *text)
{
    const char *quote = strchr(text, '"');
    size_t longest = quote ? strlen(quote) : 0;
    for (const char *at = text; *at; at += strspn(at, "\r\n")) {
        size_t length = strcspn(at, "\r\n");
        longest = max_u64(longest, length);
        at += length;
    }
    return longest;
}

enum rc metric_csv_read(struct row_reader *reader, const char *text, struct err *err)
{
    if (batch_claim(&reader->builder, RECORD_COPIES * longest_record(text), err))
        return err->code;
    AUTO_FREE const char **fields = xmalloc(MOST_COLUMNS * sizeof *fields);
    AUTO_FREE struct cell *cells = xmalloc(MOST_COLUMNS * sizeof *cells);
    AUTO_FREE bool *is_label = xcalloc(MOST_COLUMNS, sizeof *is_label);
    struct scanner scanner = { .fields = fields };
    struct table table = {
        .scanner = &scanner, .mark = reader->builder.options.mark, .cells = cells, .is_label = is_label
    };
    enum rc rc = read_table(reader, &table, text, err);
    arena_free(table.header_arena);
    buf_free(&scanner.text);
    return rc;
}
