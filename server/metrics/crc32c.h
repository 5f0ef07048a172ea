/* CRC-32C (Castagnoli). zlib's CRC-32 has another polynomial. Any thread may call it. */
#pragma once

#include "common/base.h"

/* Continues `crc`, which is 0 at the start. */
uint32_t crc32c_update(uint32_t crc, const void *bytes, size_t length);
