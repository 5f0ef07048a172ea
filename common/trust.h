/* Which certificate authorities the HTTP client trusts. */
#pragma once

/* The PEM file that CURL_CA_BUNDLE or SSL_CERT_FILE names. Failing that, this system's own, if libcurl was built for
 * another system and would not find it. NULL leaves the choice to libcurl. */
const char *trust_file(void);
