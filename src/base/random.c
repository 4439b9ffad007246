#include "base/random.h"

#include <unistd.h>

#include "base/process.h"

void random_bytes(void *out, size_t length)
{
    if (getentropy(out, length) != 0)
        process_abandon("cutover: the system gives no random numbers\n");
}

uint64_t random_number(void)
{
    uint64_t number = 0;
    random_bytes(&number, sizeof number);
    return number;
}
