#include "engine/file/input.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "engine/file/bytes.h"

enum { STEP = 1 << 16, GZIP_WINDOW_BITS = 16 + MAX_WBITS };
#define NO_CONVERTER ((iconv_t)(-1))

struct file_input {
    const struct source_settings *settings;
    struct file_bytes *file;
    z_stream *gzip;  /* NULL unless the file is of that kind */
    ZSTD_DCtx *zstd; /* likewise */
    struct buffer packed;
    size_t packed_used;
    bool is_within_frame;
    uint64_t offset; /* in the file */
    iconv_t converter;
    struct buffer unconverted;
    struct error failure; /* of the first look at the file; every read repeats it */
};

/* pzstd starts with a frame that is to be skipped. */
static bool starts_as_zstd(const unsigned char bytes[4])
{
    uint32_t magic =
        (uint32_t)bytes[3] << 24 | (uint32_t)(bytes[2] << 16 | bytes[1] << 8 | bytes[0]);
    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static bool starts_as_gzip(const unsigned char bytes[4])
{
    return bytes[0] == 0x1f && bytes[1] == 0x8b;
}

static void end_gzip(struct file_input *input)
{
    if (input->gzip)
        inflateEnd(input->gzip);
    free(input->gzip);
    input->gzip = NULL;
}

static bool find_packing(struct file_input *input, struct error *err)
{
    unsigned char start[4] = {0};
    if (!file_bytes_read(input->file, 0, start,
                         size_min(sizeof start, file_bytes_size(input->file)), err))
        return false;
    if (starts_as_zstd(start)) {
        input->zstd = ZSTD_createDCtx();
        if (!input->zstd)
            mem_exhausted();
        /* The window is 8 MB at the usual levels, and larger with --long or --ultra. */
        int window_log = 23;
        while (window_log < 30 && (size_t)2 << window_log <= input->settings->memory)
            window_log++;
        ZSTD_DCtx_setParameter(input->zstd, ZSTD_d_windowLogMax, window_log);
    } else if (starts_as_gzip(start)) {
        input->gzip = mem_alloc(1, sizeof *input->gzip);
        if (inflateInit2(input->gzip, GZIP_WINDOW_BITS) != Z_OK)
            mem_exhausted();
    }
    return true;
}

static bool read_gzip(struct file_input *input, struct buffer *out, size_t wanted,
                      struct error *err);

static bool unpack_to_spill(struct file_input *input, struct buffer *text, struct error *err)
{
    struct spill *contents = spill_new(input->settings->work_dir);
    bool ok = true;
    while (ok && text->length) {
        ok = spill_append(contents, buffer_slice(text), err);
        text->length = 0;
        ok = ok && read_gzip(input, text, STEP, err);
    }
    if (!ok) {
        spill_free(contents);
        return false;
    }
    file_bytes_replace(input->file, contents);
    end_gzip(input);
    return find_packing(input, err);
}

/* An upload with a Content-Encoding packs any file, even one that cannot be read from its start
 * to its end, or that is packed already. */
static bool remove_outer_gzip(struct file_input *input, struct error *err)
{
    struct buffer text = {0};
    bool ok = read_gzip(input, &text, 4, err);
    const unsigned char *start = (const unsigned char *)text.data;
    if (ok && text.length == 4 &&
        (starts_as_gzip(start) || starts_as_zstd(start) || memcmp(start, "PAR1", 4) == 0))
        ok = unpack_to_spill(input, &text, err);
    buffer_free(&text);
    return ok && input_rewind(input, err);
}

static bool open_file(struct file_input *input, struct error *err)
{
    const char *encoding = input->settings->file.encoding;
    input->file = file_bytes_open(input->settings, err);
    if (!input->file)
        return false;
    if (encoding && (input->converter = iconv_open("UTF-8", encoding)) == NO_CONVERTER)
        return error_set(err, ERROR_USAGE, "'%s' is not an encoding; `iconv -l` lists them",
                         encoding);
    /* A file that opens but cannot be read makes its table INCONCLUSIVE. */
    struct error failure;
    if (!find_packing(input, &failure) || (input->gzip && !remove_outer_gzip(input, &failure)))
        input->failure = failure;
    return true;
}

struct file_input *input_open(const struct source_settings *settings, struct error *err)
{
    struct file_input *input = mem_alloc(1, sizeof *input);
    input->settings = settings;
    input->converter = NO_CONVERTER;
    if (open_file(input, err))
        return input;
    input_close(input);
    return NULL;
}

void input_close(struct file_input *input)
{
    end_gzip(input);
    file_bytes_close(input->file);
    if (input->converter != NO_CONVERTER)
        iconv_close(input->converter);
    ZSTD_freeDCtx(input->zstd);
    buffer_free(&input->packed);
    buffer_free(&input->unconverted);
    free(input);
}

bool input_rewind(struct file_input *input, struct error *err)
{
    input->offset = 0;
    input->unconverted.length = input->packed.length = input->packed_used = 0;
    input->is_within_frame = false;
    if (input->zstd)
        ZSTD_DCtx_reset(input->zstd, ZSTD_reset_session_only);
    if (input->converter != NO_CONVERTER)
        iconv(input->converter, NULL, NULL, NULL, NULL);
    if (!input->gzip || inflateReset(input->gzip) == Z_OK)
        return true;
    return error_set(err, ERROR_READ, "the file cannot be reread");
}

bool input_is_plain(const struct file_input *input)
{
    if (file_bytes_is_remote(input->file))
        return false;
    return !input->gzip && !input->zstd && input->converter == NO_CONVERTER;
}

struct file_bytes *input_bytes(const struct file_input *input)
{
    return input->file;
}

char *input_version(const struct file_input *input)
{
    return file_bytes_version(input->file);
}

bool input_read_at(const struct file_input *input, uint64_t offset, struct buffer *out,
                   size_t wanted, struct error *err)
{
    uint64_t size = file_bytes_size(input->file);
    if (offset >= size)
        return file_bytes_check_unchanged(input->file, err);
    size_t length = size_min(wanted, size - offset);
    if (!file_bytes_read(input->file, offset, buffer_reserve(out, length), length, err))
        return false;
    out->length += length;
    return true;
}

/* Leaves `packed` empty only at the end of the file. */
static bool refill_packed(struct file_input *input, struct error *err)
{
    if (input->packed_used < input->packed.length)
        return true;
    input->packed.length = input->packed_used = 0;
    bool ok = input_read_at(input, input->offset, &input->packed, STEP, err);
    input->offset += input->packed.length;
    return ok;
}

static bool gzip_failed(const char *state, struct error *err)
{
    return error_set(err, ERROR_READ, "the gzip data is %s; copy or export the file again", state);
}

/* A file may hold several members, and zeros that pad it to a block. */
static bool read_gzip(struct file_input *input, struct buffer *out, size_t wanted,
                      struct error *err)
{
    z_stream *gzip = input->gzip;
    uInt room = (uInt)size_min(wanted, UINT32_MAX);
    gzip->next_out = (Bytef *)buffer_reserve(out, room);
    gzip->avail_out = room;
    while (gzip->avail_out) {
        if (!refill_packed(input, err))
            return false;
        if (!input->is_within_frame && !input->packed.length)
            break;
        if (!input->is_within_frame && !input->packed.data[input->packed_used]) {
            input->packed_used++;
            continue;
        }
        gzip->next_in = (Bytef *)input->packed.data + input->packed_used;
        gzip->avail_in = (uInt)(input->packed.length - input->packed_used);
        int code = inflate(gzip, Z_NO_FLUSH);
        input->packed_used = input->packed.length - gzip->avail_in;
        input->is_within_frame = code != Z_STREAM_END;
        if (code == Z_STREAM_END)
            code = inflateReset(gzip);
        if (code == Z_MEM_ERROR)
            mem_exhausted();
        if (code != Z_OK)
            return gzip_failed(code == Z_BUF_ERROR ? "cut short" : "damaged", err);
    }
    out->length += room - gzip->avail_out;
    return true;
}

static bool zstd_failed(size_t code, struct error *err)
{
    if (ZSTD_getErrorCode(code) == ZSTD_error_memory_allocation)
        mem_exhausted();
    if (ZSTD_getErrorCode(code) == ZSTD_error_frameParameter_windowTooLarge)
        return error_set(
            err, ERROR_READ,
            "the zstd data needs too large a window; raise --memory, or pack it without --long");
    return error_set(err, ERROR_READ, "the zstd data is damaged; copy or export the file again");
}

static bool read_zstd(struct file_input *input, struct buffer *out, size_t wanted,
                      struct error *err)
{
    ZSTD_outBuffer to = {buffer_reserve(out, wanted), wanted, 0};
    while (to.pos < wanted) {
        if (!refill_packed(input, err))
            return false;
        if (!input->packed.length && !input->is_within_frame)
            break;
        ZSTD_inBuffer from = {input->packed.data, input->packed.length, input->packed_used};
        size_t before = to.pos, code = ZSTD_decompressStream(input->zstd, &to, &from);
        if (ZSTD_isError(code))
            return zstd_failed(code, err);
        input->packed_used = from.pos;
        input->is_within_frame = code != 0;
        if (code && !from.size && to.pos == before)
            return error_set(err, ERROR_READ,
                             "the zstd data is cut short; copy or export the file again");
    }
    out->length += to.pos;
    return true;
}

static bool read_unpacked(struct file_input *input, struct buffer *out, size_t wanted,
                          struct error *err)
{
    if (input->failure.kind) {
        *err = input->failure;
        return false;
    }
    if (input->zstd)
        return read_zstd(input, out, wanted, err);
    if (input->gzip)
        return read_gzip(input, out, wanted, err);
    size_t before = out->length;
    bool ok = input_read_at(input, input->offset, out, wanted, err);
    input->offset += out->length - before;
    return ok;
}

bool input_read(struct file_input *input, struct buffer *out, size_t wanted, struct error *err)
{
    if (input->converter == NO_CONVERTER)
        return read_unpacked(input, out, wanted, err);
    struct buffer *raw = &input->unconverted;
    for (size_t start = out->length; out->length == start;) {
        size_t held = raw->length;
        if (!read_unpacked(input, raw, wanted, err))
            return false;
        if (!raw->length)
            return true;
        bool has_ended = raw->length == held;
        size_t room = raw->length * 4 + 16;
        char *from = raw->data, *to = buffer_reserve(out, room);
        bool is_invalid = iconv(input->converter, &from, &raw->length, &to, &room) == (size_t)-1 &&
                          (errno == EILSEQ || (errno == EINVAL && has_ended));
        if (is_invalid)
            return error_set(err, ERROR_READ,
                             "the file has bytes that are not %s; name its encoding with "
                             "--%s-encoding",
                             input->settings->file.encoding, input->settings->side);
        out->length = (size_t)(to - out->data);
        memmove(raw->data, from, raw->length);
    }
    return true;
}

bool input_is_empty(struct file_input *input)
{
    struct error ignored; /* the next read repeats it */
    struct buffer text = {0};
    bool is_empty =
        input_rewind(input, &ignored) && input_read(input, &text, 1, &ignored) && !text.length;
    buffer_free(&text);
    return is_empty;
}

double input_progress(const struct file_input *input)
{
    uint64_t size = file_bytes_size(input->file);
    return size ? (double)input->offset / (double)size : 1;
}

uint64_t input_line_at(struct file_input *input, uint64_t offset, char newline)
{
    struct error ignored;
    struct buffer text = {0};
    uint64_t line = 1;
    bool ok = input_rewind(input, &ignored);
    while (ok && offset) {
        text.length = 0;
        ok = input_read(input, &text, STEP, &ignored) && text.length;
        size_t length = size_min(text.length, offset);
        for (size_t i = 0; i < length; i++)
            line += text.data[i] == newline;
        offset -= length;
    }
    buffer_free(&text);
    return line;
}
