/* Random numbers from the kernel; the process ends if it refuses. Any thread. Use these and not
 * arc4random, which needs glibc 2.36, so that the wheel runs on RHEL 9 and Ubuntu 22.04. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* At most 256 bytes. */
void random_bytes(void *out, size_t length);
uint64_t random_number(void);
