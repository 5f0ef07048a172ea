/* What Prometheus expects to learn about any process. */
#pragma once

#include "common/buf.h"

void process_write_stats(struct buf *out);
