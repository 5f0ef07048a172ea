#include "common/trust.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base.h"

static const char *const VARIABLES[] = { "CURL_CA_BUNDLE", "SSL_CERT_FILE" };
static const char *const SYSTEM_FILES[] = {
    "/etc/ssl/certs/ca-certificates.crt", /* Debian, Ubuntu, Arch */
    "/etc/pki/tls/certs/ca-bundle.crt",   /* Red Hat and its relatives, Amazon Linux */
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem", /* SUSE */
    "/etc/ssl/cert.pem",
};

static const char *system_file;

static void find_system_file(void)
{
    const char *built_in = curl_version_info(CURLVERSION_NOW)->cainfo;
    if (!built_in || access(built_in, R_OK) == 0)
        return;
    for (size_t i = 0; i < COUNT_OF(SYSTEM_FILES) && !system_file; i++) {
        if (access(SYSTEM_FILES[i], R_OK) == 0)
            system_file = SYSTEM_FILES[i];
    }
}

const char *trust_file(void)
{
    for (size_t i = 0; i < COUNT_OF(VARIABLES); i++) {
        const char *named = getenv(VARIABLES[i]);
        if (named && *named)
            return named;
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_system_file);
    return system_file;
}
