/* The process's AWS keys, found where AWS's own tools find them. Any thread. */
#pragma once

#include "net/aws.h"

/* One try. Copies current keys to the arena, or leaves `keys` zeroed if there are no credentials.
 * If `keys` holds any on entry, those have expired. */
bool aws_credentials_take(struct arena *arena, struct aws_keys *keys, struct error *err);

/* The keys of an instance's role. `url` lists the role, and `header` may be NULL. They are left
 * zeroed if it has none. */
bool aws_instance_keys(struct arena *arena, const char *url, const char *header,
                       struct aws_keys *keys, struct error *err);
