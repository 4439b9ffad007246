/* The settings that AWS's own tools read: the environment, and then the shared files. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* All of it lives in the arena. */
struct aws_profiles {
    const struct json *sections; /* "profile NAME" and "services NAME" */
    const struct json *chosen;   /* NULL if there is no default profile */
    const char *name, *region;
    const char *s3_endpoint, *sts_endpoint; /* NULL for AWS's own; no "/" at the end */
    const char *ca_file;                    /* may be NULL */
};

bool aws_profiles_load(struct arena *arena, struct aws_profiles *profiles, struct error *err);
/* An object of settings; NULL, with the error, if there is no such profile. */
const struct json *aws_profile_named(const struct aws_profiles *profiles, const char *name,
                                     struct error *err);
