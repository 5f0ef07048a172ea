/* Declares every feature of features.def. Each feature's file includes this. */
#pragma once

#include "server/app/app.h"

#define FEATURE(name) extern const struct feature name##_feature;
#include "server/app/features.def"
#undef FEATURE

/* In list order; NULL ends it. */
extern const struct feature *const all_features[];
