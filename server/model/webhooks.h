/* Webhooks and their deliveries as plain structs. */
#pragma once

#include "common/text.h"

struct webhook {
    const char *id; /* NULL: there is none */
    int64_t number;
    const char *url; /* as secret as `secret`; both are NULL once it is deleted */
    const char *secret;
    const char *host;
    struct strings projects; /* globs */
    struct strings actions;  /* as they were given */
    const char *format;
    const char *base_url;
    int64_t since_seq;
    const char *token_id;
    const char *person_id; /* these two are only for making it */
    int64_t person_endings;
    const char *created_by;
    int64_t created_us;
    const char *disabled; /* NULL, "gone", "token_revoked", "token_expired", "person_ended" or "rights_lost" */
};

struct webhooks {
    struct webhook *items;
    size_t count;
};

struct delivery {
    int64_t number; /* 0: there is none */
    const char *id;
    int64_t event_seq; /* 0 for a test */
    const char *action;
    const char *state; /* "pending", "delivered" or "failed" */
    int64_t tries;
    int64_t created_us;
    int64_t tried_us;
    int64_t due_us; /* 0 unless it is pending */
    int64_t last_status;
    const char *last_error;
};

struct deliveries {
    struct delivery *items;
    size_t count;
};

/* How one try went. */
struct receipt {
    int64_t status;    /* 0: there was no answer */
    const char *error; /* NULL: it was delivered. Never holds more of the URL than its host */
    int64_t retry_after_s;
};
