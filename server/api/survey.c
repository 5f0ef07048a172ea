/* The routes through which clients ask the table of layouts about a folder that they have. They store nothing, but
 * a survey can take seconds of a core, so they are only for those who may import. */
#include "server/layouts/survey.h"

#include <limits.h>
#include <string.h>

#include "common/names.h"
#include "server/api/api.h"
#include "server/api/routes.h"

static enum rc post_survey(struct request *req, struct err *err)
{
    struct survey_question question = { .memory = request_memory_grant(req) };
    const struct field fields[] = {
        { "folders", FIELD_OBJECT, &question.folders, .required = true },
        { "texts", FIELD_OBJECT, &question.texts, .required = false },
        { "earlier", FIELD_OBJECT, &question.earlier, .required = false },
        { "ranks", FIELD_INT, &question.ranks, .min = 1, .max = INT32_MAX },
        { 0 },
    };
    json_t *answer = NULL;
    if (request_fields(req, fields, err) || layouts_survey(req->arena, &question, &answer, err))
        return err->code;
    return reply_json(req, 200, json_incref(answer));
}

static enum rc post_step(struct request *req, struct err *err)
{
    const char *name = NULL;
    json_t *files = NULL;
    const struct field fields[] = {
        { "name", FIELD_TEXT, &name, .required = true },
        { "files", FIELD_ARRAY, &files, .required = false },
        { 0 },
    };
    if (request_fields(req, fields, err))
        return err->code;
    int64_t step = strlen(name) < PATH_MAX ? layouts_step_in_name(path_base(name), files != NULL) : -1;
    return reply_json(req, 200,
                      json_pack("{s:o, s:s?}", "step", step < 0 ? json_null() : json_integer(step), "record",
                                layouts_progress_file(files)));
}

static enum rc post_ends(struct request *req, struct err *err)
{
    struct file_ends ends = { .path = request_query(req, "path") };
    ends.bytes = request_body(req, &ends.length);
    int64_t size = (int64_t)ends.length;
    int64_t head = size;
    if (request_query_int(req, "size", size, INT64_MAX, &size, err) ||
        request_query_int(req, "head", 0, head, &head, err))
        return err->code;
    if (!ends.path) {
        err_set(err, RC_BAD_REQUEST, "the file has no name");
        return err_hint(err, "add path=NAME, since a name promises a format");
    }
    if (path_check(ends.path, PATH_MAX, err))
        return err->code;
    ends.size = (uint64_t)size;
    ends.head_length = (size_t)head;
    return reply_json(req, 200, json_incref(layouts_judge_ends(req->arena, &ends)));
}

const struct route api_survey_routes[] = {
    { .method = "POST",
      .path = "/v1/layouts/survey",
      .scope = SCOPE_WRITE,
      .body = BODY_BUFFERED,
      .json_trees = 1,
      .when_full = true,
      .handle = post_survey,
      .summary = "Find the runs, saves and logs in the listing of a folder",
      .takes = "SurveyQuestion",
      .returns = "200:Survey" },
    { .method = "POST",
      .path = "/v1/layouts/step",
      .scope = SCOPE_WRITE,
      .body = BODY_BUFFERED,
      .when_full = true,
      .handle = post_step,
      .summary = "Read the step in the name of one save",
      .takes = "StepQuestion",
      .returns = "200:NamedStep" },
    { .method = "POST",
      .path = "/v1/layouts/ends",
      .scope = SCOPE_WRITE,
      .query = "path size head",
      .body = BODY_BUFFERED,
      .when_full = true,
      .handle = post_ends,
      .summary = "Judge a file by its first and last bytes",
      .takes = "bytes",
      .returns = "200:EndsVerdict" },
    { 0 },
};
