#include "server/events/describe.h"

#include <inttypes.h>
#include <string.h>

#include "server/events/actions.h"
#include "server/model/links.h"

enum {
    DETAIL_SHOWN_BYTES = 2000
};

/* On one line and of a bounded length, whatever a user has put into it. */
static void add_text(struct buf *out, const char *text)
{
    bool too_long = strlen(text) > DETAIL_SHOWN_BYTES;
    size_t length = too_long ? utf8_cut(text, DETAIL_SHOWN_BYTES) : strlen(text);
    for (size_t i = 0; i < length; i++)
        buf_add(out, text_has_control(text + i, 1) ? " " : text + i, 1);
    if (too_long)
        buf_puts(out, "...");
}

static void add_checkpoint(struct buf *out, int64_t step, const char *id)
{
    buf_printf(out, "step %" PRId64, step);
    if (id)
        buf_printf(out, " (%.8s)", id);
}

static void add_deed(struct buf *out, const char *deed, const struct event *event)
{
    for (const char *gap = strchr(deed, '{'); gap; gap = strchr(deed, '{')) {
        buf_add(out, deed, (size_t)(gap - deed));
        if (text_starts(gap, "{actor}"))
            add_text(out, event->actor);
        else if (text_starts(gap, "{detail}"))
            add_text(out, event->detail ? event->detail : "none");
        else if (text_starts(gap, "{step}"))
            buf_printf(out, "%" PRId64, event->step);
        else
            add_checkpoint(out, event->step, event->checkpoint_id);
        deed = strchr(gap, '}') + 1;
    }
    buf_puts(out, deed);
}

static void add_what_happened(struct buf *out, const struct event *event)
{
    const struct action *action = action_find(event->action);
    if (action && action->deed)
        add_deed(out, action->deed, event);
    else
        add_text(out, event->detail ? event->detail : event->action);

    bool opened = text_equal(event->action, "opened");
    if (opened && event->checkpoint_id)
        add_deed(out, ", which resumes from {checkpoint}", event);
    else if (opened)
        buf_puts(out, json_object_get(event->data, "init") ? ", which starts from a checkpoint of another run"
                                                           : ", which starts afresh");
    if (!strchr(".!?", out->data[out->length - 1]))
        buf_putc(out, '.');
}

static void add_restart(struct buf *out, const json_t *restart)
{
    const char *error = json_member_text(restart, "error");
    const char *id = json_member_text(restart, "id");
    if (error) {
        buf_printf(out, " A restart would be refused (%s).", error);
    } else if (id) {
        buf_puts(out, " A restart would load ");
        add_checkpoint(out, json_integer_value(json_object_get(restart, "step")), id);
        buf_putc(out, '.');
    } else {
        buf_puts(out, " A restart would start afresh.");
    }
}

static bool is_of_registry(const struct event *event)
{
    return text_equal(event->project, EVENT_OF_REGISTRY);
}

static const char *message_of(struct arena *arena, const struct event *event)
{
    AUTO_BUF struct buf text = { 0 };
    buf_puts(&text, event->project && !is_of_registry(event) ? event->project : "ckptd");
    if (event->run)
        buf_printf(&text, "/%s", event->run);
    buf_puts(&text, ": ");
    add_what_happened(&text, event);
    const json_t *restart = json_object_get(event->data, "restart");
    if (json_is_object(restart))
        add_restart(&text, restart);
    return arena_strdup(arena, buf_text(&text));
}

static const char *url_of(struct arena *arena, const struct event *event, const char *base_url)
{
    if (!event->project)
        return arena_printf(arena, "%s/ui/", base_url);
    if (is_of_registry(event))
        return arena_printf(arena, "%s/ui/admin", base_url);
    const char *project = percent_encode(arena, event->project, false);
    if (!event->run)
        return arena_printf(arena, "%s/ui/projects/%s", base_url, project);
    return arena_printf(arena, "%s/ui/runs/%s/%s", base_url, project, percent_encode(arena, event->run, false));
}

static json_t *data_of(struct arena *arena, const struct caller *viewer, const struct event *event)
{
    json_t *data = json_object();
    const struct action *action = action_find(event->action);
    if (text_equal(event->action, "set_keep")) {
        json_t *keep = json_parse_stored(arena, event->detail);
        json_object_set(data, action->detail_member, keep ? keep : json_null());
    } else if (action && action->detail_member) {
        json_object_set_new(data, action->detail_member, json_from_text(event->detail));
    }
    if (json_is_object(event->data))
        json_object_update(data, event->data);
    static const char *const links[] = { "source", "init" };
    for (size_t i = 0; i < COUNT_OF(links); i++)
        if (link_is_hidden(viewer, json_object_get(data, links[i])))
            json_object_set_new(data, links[i], link_hidden());
    return data;
}

json_t *event_to_json(struct arena *arena, const struct caller *viewer, const struct event *event, const char *base_url)
{
    return json_pack("{s:I, s:o, s:o, s:o, s:o, s:s, s:s?, s:o, s:o, s:o, s:o, s:o}", "seq", (json_int_t)event->id,
                     "at", json_from_time(event->at_us), "project", json_from_text(event->project), "run",
                     json_from_text(event->run), "actor", json_from_text(event->actor), "action", event->action, "id",
                     event->checkpoint_id, "step", event->step < 0 ? json_null() : json_integer(event->step), "detail",
                     json_from_text(event->detail), "data", data_of(arena, viewer, event), "message",
                     json_from_text(message_of(arena, event)), "url", json_from_text(url_of(arena, event, base_url)));
}

/* Slack reads mentions and links between angle brackets, so a name such as <!channel> would alert everybody. */
static void add_for_slack(struct buf *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '&')
            buf_puts(out, "&amp;");
        else if (*text == '<')
            buf_puts(out, "&lt;");
        else if (*text == '>')
            buf_puts(out, "&gt;");
        else
            buf_putc(out, *text);
    }
}

json_t *event_to_slack(struct arena *arena, const struct event *event, const char *base_url)
{
    AUTO_BUF struct buf text = { 0 };
    add_for_slack(&text, message_of(arena, event));
    buf_puts(&text, " <");
    add_for_slack(&text, url_of(arena, event, base_url));
    buf_puts(&text, "|Open in ckptd>");
    return json_pack("{s:o}", "text", json_from_text(buf_text(&text)));
}
