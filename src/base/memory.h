/* Heap allocation. None of these returns NULL: when memory runs out the process ends with exit
 * code 2, which is safe because spill files are already unlinked and outputs appear only whole. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, format_index + 1)))
#define NEVER_NULL __attribute__((returns_nonnull))
#define ALWAYS_INLINE __attribute__((always_inline)) static inline

/* Appends a zeroed element to a heap array that only this macro has grown, and yields its address.
 * The capacity is implied by the count. */
#define ARRAY_PUSH(items, count)                                                                   \
    ((items) = mem_extend((items), (count), sizeof *(items)), &(items)[(count)++])

_Noreturn void mem_exhausted(void);
/* Zeroed. */
NEVER_NULL void *mem_alloc(size_t count, size_t size);
NEVER_NULL void *mem_resize(void *block, size_t size);
NEVER_NULL void *mem_extend(void *items, size_t count, size_t size);
/* NULL stays NULL. */
char *mem_string(const char *text);
NEVER_NULL char *mem_substring(const char *text, size_t length);
NEVER_NULL PRINTF_LIKE(1) char *mem_format(const char *format, ...);
NEVER_NULL char *mem_vformat(const char *format, va_list arguments);

static inline size_t size_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t size_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t size_clamp(size_t value, size_t low, size_t high)
{
    return size_max(low, size_min(value, high));
}

/* A list that owns its strings. Starts zeroed. */
struct strings {
    char **items;
    size_t count;
};

void strings_add(struct strings *list, const char *text);
PRINTF_LIKE(2) void strings_addf(struct strings *list, const char *format, ...);
/* Adds each piece between separators, trimmed of blanks; empty pieces are dropped. */
void strings_split(struct strings *list, const char *text, char separator);
void strings_free(struct strings *list);
