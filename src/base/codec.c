#include "base/codec.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

void hex_encode(struct buffer *out, struct slice bytes)
{
    static const char digits[] = "0123456789abcdef";
    char *end = buffer_reserve(out, bytes.length * 2);
    for (size_t i = 0; i < bytes.length; i++) {
        *end++ = digits[(unsigned char)bytes.data[i] >> 4];
        *end++ = digits[bytes.data[i] & 15];
    }
    out->length += bytes.length * 2;
}

static int hex_digit(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    int lower = c | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

bool hex_decode(struct buffer *out, struct slice text)
{
    if (text.length % 2)
        return false;
    char *end = buffer_reserve(out, text.length / 2);
    for (size_t i = 0; i < text.length; i += 2) {
        int high = hex_digit(text.data[i]), low = hex_digit(text.data[i + 1]);
        if (high < 0 || low < 0)
            return false;
        *end++ = (char)(high << 4 | low);
    }
    out->length += text.length / 2;
    return true;
}

void base64_encode(struct buffer *out, struct slice bytes)
{
    unsigned char *end = (unsigned char *)buffer_reserve(out, bytes.length / 3 * 4 + 5);
    out->length +=
        (size_t)EVP_EncodeBlock(end, (const unsigned char *)bytes.data, (int)bytes.length);
}

static int base64_digit(char c)
{
    if (c >= 'A' && c <= 'Z')
        return c - 'A';
    if (c >= 'a' && c <= 'z')
        return c - 'a' + 26;
    if (c >= '0' && c <= '9')
        return c - '0' + 52;
    return c == '+' || c == '-' ? 62 : c == '/' || c == '_' ? 63 : -1;
}

/* OpenSSL's decoder takes neither the URL alphabet nor unpadded text. */
bool base64_decode(struct buffer *out, struct slice text)
{
    for (int padding = 0; padding < 2 && text.length && text.data[text.length - 1] == '=';
         padding++)
        text.length--;
    if (text.length % 4 == 1)
        return false;
    char *end = buffer_reserve(out, text.length);
    uint32_t bits = 0;
    unsigned held = 0;
    for (size_t i = 0; i < text.length; i++) {
        int digit = base64_digit(text.data[i]);
        if (digit < 0)
            return false;
        bits = bits << 6 | (uint32_t)digit;
        held += 6;
        if (held >= 8) {
            held -= 8;
            *end++ = (char)(bits >> held);
        }
    }
    if (bits & ((1U << held) - 1))
        return false;
    out->length = (size_t)(end - out->data);
    return true;
}

void sha256_digest(unsigned char digest[SHA256_BYTES], struct slice bytes)
{
    if (!SHA256((const unsigned char *)bytes.data, bytes.length, digest))
        mem_exhausted();
}

void sha256_hex(struct buffer *out, struct slice bytes)
{
    unsigned char digest[SHA256_BYTES];
    sha256_digest(digest, bytes);
    hex_encode(out, (struct slice){(const char *)digest, sizeof digest});
}
