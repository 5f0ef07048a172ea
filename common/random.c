#include "common/random.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

void random_bytes(void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        /* glibc has a function for it only from 2.25. */
        long count = syscall(SYS_getrandom, (char *)out + done, size - done, 0);
        if (count > 0) {
            done += (size_t)count;
        } else if (errno != EINTR) {
            perror("getrandom");
            abort();
        }
    }
}

char *random_hex(char *out, size_t digits)
{
    random_bytes(out, digits);
    for (size_t i = 0; i < digits; i++)
        out[i] = "0123456789abcdef"[out[i] & 15];
    out[digits] = '\0';
    return out;
}

int64_t random_id(void)
{
    uint64_t bits = 0;
    random_bytes(&bits, sizeof bits);
    return (int64_t)(bits >> 1U | 1U);
}
