#include "clients/cli/ui/progress.h"

#include "clients/cli/ui/table.h"
#include "common/clock.h"

enum {
    REDRAW_MS = 100,
    TEXT_COLUMNS = 68, /* the most that all but the bar takes */
    WIDEST_BAR = 40,
};

static void add_bar(struct buf *line, double share, size_t width)
{
    bool utf8 = term_is_utf8();
    for (size_t i = 0; i < width; i++) {
        if ((double)i < share * (double)width)
            buf_puts(line, utf8 ? "█" : "#");
        else
            buf_puts(line, utf8 ? "░" : ".");
    }
}

static void draw(const struct progress *progress)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_BUF struct buf line = { 0 };
    size_t columns = term_columns(stderr);
    uint64_t total = progress->total_bytes;
    uint64_t done = total ? min_u64(progress->done_bytes, total) : progress->done_bytes;
    buf_printf(&line, "%s ", progress->label);
    if (total) {
        double share = (double)done / (double)total;
        add_bar(&line, share, columns > TEXT_COLUMNS ? min_u64(columns - TEXT_COLUMNS, WIDEST_BAR) : 0);
        buf_printf(&line, " %3d%%  %s of ", (int)(share * 100), show_size(arena, (int64_t)done));
    }
    buf_puts(&line, show_size(arena, (int64_t)(total ? total : done)));
    if (progress->bytes_per_s >= 1)
        buf_printf(&line, "  %s/s", show_size(arena, (int64_t)progress->bytes_per_s));
    if (progress->bytes_per_s >= 1 && total)
        buf_printf(&line, "  %s left", show_duration(arena, (int64_t)((double)(total - done) / progress->bytes_per_s)));
    if (columns <= TEXT_COLUMNS && line.length >= columns) /* a line that wraps cannot be redrawn */
        buf_truncate(&line, columns - 1);
    term_status(line.data);
}

void progress_start(struct progress *progress, const char *label, uint64_t total_bytes)
{
    *progress = (struct progress){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .label = label,
        .total_bytes = total_bytes,
        .shown = term_shows_status(),
        .drawn_ms = clock_monotonic_ms(),
    };
}

static void update(struct progress_part *part, uint64_t done_bytes, bool moved)
{
    struct progress *progress = part->progress;
    pthread_mutex_lock(&progress->lock);
    if (moved && done_bytes > part->done_bytes)
        progress->moved_bytes += done_bytes - part->done_bytes;
    progress->done_bytes = progress->done_bytes - part->done_bytes + done_bytes;
    part->done_bytes = done_bytes;

    int64_t elapsed_ms = progress->shown ? clock_monotonic_ms() - progress->drawn_ms : 0;
    if (elapsed_ms >= REDRAW_MS) {
        double rate = (double)(progress->moved_bytes - progress->drawn_moved_bytes) * 1000 / (double)elapsed_ms;
        double weight = progress->bytes_per_s > 0 ? (double)elapsed_ms / (double)(elapsed_ms + 2000) : 1;
        progress->bytes_per_s += (rate - progress->bytes_per_s) * weight;
        progress->drawn_ms += elapsed_ms;
        progress->drawn_moved_bytes = progress->moved_bytes;
        draw(progress);
    }
    pthread_mutex_unlock(&progress->lock);
}

void progress_advance(struct progress_part *part, uint64_t done_bytes)
{
    update(part, done_bytes, true);
}

void progress_jump(struct progress_part *part, uint64_t done_bytes)
{
    update(part, done_bytes, false);
}

void progress_finish(struct progress *progress)
{
    term_status(NULL);
    pthread_mutex_destroy(&progress->lock);
}
