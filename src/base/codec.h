/* Bytes as hex or base64, and SHA-256. Each function appends to `out`. */
#pragma once

#include "base/buffer.h"

/* Lower case. */
void hex_encode(struct buffer *out, struct slice bytes);
/* Either case. On false, `out` is as it was. */
bool hex_decode(struct buffer *out, struct slice text);
/* The standard alphabet, padded. */
void base64_encode(struct buffer *out, struct slice bytes);
/* The standard or the URL alphabet, padded or not. On false, `out` is as it was. */
bool base64_decode(struct buffer *out, struct slice text);
void sha256_hex(struct buffer *out, struct slice bytes);

enum { SHA256_BYTES = 32 };
void sha256_digest(unsigned char digest[SHA256_BYTES], struct slice bytes);
