/* The route tables of the registry proper. Their context is the `struct registry`. */
#pragma once

#include "server/http/route.h"

extern const struct route api_client_routes[];
extern const struct route api_framework_routes[];
extern const struct route api_project_routes[];
extern const struct route api_run_routes[];
extern const struct route api_attempt_routes[];
extern const struct route api_attention_routes[];
extern const struct route api_checkpoint_routes[];
extern const struct route api_upload_routes[];
extern const struct route api_save_routes[];
extern const struct route api_download_routes[];
extern const struct route api_release_routes[];
extern const struct route api_tag_routes[];
extern const struct route api_trash_routes[];
extern const struct route api_retention_routes[];
extern const struct route api_weights_routes[];
extern const struct route api_diff_routes[];
extern const struct route api_usage_routes[];
extern const struct route api_survey_routes[];
extern const struct route api_slimming_routes[];
