/* Who sent a request: the dispatcher's access check. */
#pragma once

#include "server/http/request.h"

enum gate_mode {
    GATE_OPEN,  /* everybody is an admin */
    GATE_LOCAL, /* programs on this machine are; what came through a proxy or from a web page is refused */
};

struct gate {
    enum gate_mode mode;
};

/* `gate` is a struct gate. */
enum rc api_identify(void *gate, struct request *req, struct err *err);
