/* The certificate and key that this process presents in TLS handshakes. Any thread may replace them at any time:
 * each handshake takes a copy, so open connections are not affected. */
#pragma once

#include <gnutls/abstract.h>

#include "common/err.h"

/* Both take PEM text, and leave the earlier pair in use if they fail. A renewal must also be valid now, and its chain
 * must not break off. */
MUST_CHECK enum rc certificate_use(const char *chain, const char *key, struct err *err);
MUST_CHECK enum rc certificate_renew(const char *chain, const char *key, struct err *err);
/* When the first certificate of the chain in use expires. */
int64_t certificate_expiry_unix_us(void);

/* For GnuTLS, which frees what it is given. */
gnutls_certificate_retrieve_function3 certificate_present;
